// Shows the view that the address names.

import { Api } from "./api.js";
import { noteOutcome } from "./connection.js";
import { byId, make, setText, showView } from "./dom.js";
import { explain } from "./errors.js";
import { showGame } from "./game.js";
import { showHome } from "./home.js";
import { stopAskingForKey, takeKeyFromAddress } from "./key.js";
import { currentLink } from "./link.js";
import { showRound } from "./round.js";

let leave = new AbortController();

async function route() {
  leave.abort();
  leave = new AbortController();
  takeKeyFromAddress();
  const link = currentLink();
  const api = new Api(leave.signal, link?.token);
  document.title = "tictactoe";
  byId("new-game").hidden = !link || Boolean(link.token);
  setText("notice", "");
  if (link?.token) stopAskingForKey();
  showView();
  try {
    if (!link) showHome(api);
    else if ("labels" in link) await showRound(api, link.labels);
    else await showGame(api, link);
  } catch (error) {
    if (api.signal.aborted) return;
    leave.abort();
    noteOutcome("calls", "works");
    const subject = link && "labels" in link ? "round" : "game";
    showView(make("h1", "", `This ${subject} cannot be shown`), make("p", "", explain(error)));
  }
}

addEventListener("hashchange", route);
route();
