// Shows the view that the URL names.

import { Api } from "./api.js";
import { noteOutcome } from "./connection.js";
import { byId, makeElement, setText, showView } from "./dom.js";
import { describeError } from "./errors.js";
import { showGame } from "./game.js";
import { showHome } from "./home.js";
import { stopAskingForKey, storedKey, takeKeyFromAddress } from "./key.js";
import { currentLink } from "./link.js";
import { showNewRound } from "./new_round.js";
import { showRound } from "./round.js";
import { showSheet } from "./sheet.js";

/** Aborted when the view is left, which ends its calls and timers. */
let currentView = new AbortController();

async function route() {
  currentView.abort();
  currentView = new AbortController();
  takeKeyFromAddress();
  const link = currentLink();
  const api = new Api(currentView.signal, link?.token);
  document.title = "tictactoe";
  byId("new-game").hidden = true;
  setText("notice", "");
  if (link?.token) stopAskingForKey();
  // The first page needs the API key, which a guest with a token does not have.
  if (link?.token && !storedKey()) byId("logo").removeAttribute("href");
  else byId("logo").setAttribute("href", "./");
  showView();
  try {
    if (!link) showHome(api);
    else if ("gameId" in link) await showGame(api, link);
    else if ("newRoundOf" in link) await showNewRound(api, link.newRoundOf);
    else if (link.isSheet) await showSheet(api, link.labels);
    else await showRound(api, link.labels);
  } catch (error) {
    if (api.signal.aborted) return;
    currentView.abort();
    noteOutcome("calls", "works");
    byId("new-game").hidden = Boolean(link?.token) || api.role === "read";
    const subject = link && "gameId" in link ? "game" : "round";
    const title = `This ${subject} cannot be shown`;
    document.title = `${title} · tictactoe`;
    showView(makeElement("h1", "", title), makeElement("p", "", describeError(error)));
  }
}

addEventListener("hashchange", route);
route();
