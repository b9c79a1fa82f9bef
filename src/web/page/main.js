// Shows the view that the address names.

import { Api } from "./api.js";
import { noteOutcome } from "./connection.js";
import { byId, make, setText, showView } from "./dom.js";
import { explain } from "./errors.js";
import { showGame } from "./game.js";
import { showHome } from "./home.js";
import { stopAskingForKey } from "./key.js";
import { currentLink } from "./link.js";

let leave = new AbortController();

async function route() {
  leave.abort();
  leave = new AbortController();
  const link = currentLink();
  const api = new Api(leave.signal, link?.token);
  document.title = "tictactoe";
  byId("new-game").hidden = !link || Boolean(link.token);
  setText("notice", "");
  if (link?.token) stopAskingForKey();
  showView();
  try {
    if (link) await showGame(api, link);
    else showHome(api);
  } catch (error) {
    if (api.signal.aborted) return;
    leave.abort();
    noteOutcome("calls", false);
    showView(make("h1", "", "This game cannot be shown"), make("p", "", explain(error)));
  }
}

addEventListener("hashchange", route);
route();
