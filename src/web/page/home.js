// The first view: the choice of a game and an opponent, and the list of games.

import { byId, fromTemplate, showView } from "./dom.js";
import { ownRules, setUpOwnRules } from "./form.js";
import { setUpList } from "./list.js";
import { drawPicture } from "./picture.js";
import { FIRST_MOVE, start } from "./start.js";

const STORED_AS = "tictactoe-choices";
const REMEMBERED = ["game", "opponent", "level", "clock", "myName"];
const GAMES = {
  classic: { size: 3, winLength: 3 },
  gomoku: { size: 15, winLength: 5, exactLength: true },
};
const PICTURED = ["X", "O", "#"];

/** @param {import("./api.js").Api} api */
export function showHome(api) {
  showView(fromTemplate("home"));
  const form = /** @type {HTMLFormElement} */ (byId("start"));
  for (const place of form.querySelectorAll("[data-picture]")) {
    const cells = [...(place.getAttribute("data-picture") ?? "")].map(
      (it) => PICTURED.indexOf(it) + 1,
    );
    place.replaceWith(drawPicture(Math.sqrt(cells.length), cells, PICTURED));
  }
  setUpOwnRules();
  const stored = JSON.parse(localStorage.getItem(STORED_AS) ?? "{}");
  for (const name of REMEMBERED) form[name].value = stored[name] ?? form[name].value;
  showWhatApplies(form);
  form.onchange = () => {
    const choices = Object.fromEntries(REMEMBERED.map((name) => [name, form[name].value]));
    localStorage.setItem(STORED_AS, JSON.stringify(choices));
    showWhatApplies(form);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const { settings, seats } = form.game.value === "own" ? ownRules(form) : usualRules(form);
    start(api, { ...settings, timeControl: chosenClock(form) }, seats);
  };
  setUpList(api);
}

/** @param {HTMLFormElement} form */
function showWhatApplies(form) {
  const isOwn = form.game.value === "own";
  const isWithBot = form.opponent.value === "bot";
  byId("own-rules").hidden = !isOwn;
  byId("own-rules").toggleAttribute("disabled", !isOwn);
  byId("opponents").hidden = isOwn;
  byId("my-name").hidden = isOwn;
  byId("their-name").hidden = isOwn || isWithBot;
  byId("level").hidden = isOwn || !isWithBot;
}

/** @param {HTMLFormElement} form */
function usualRules({ game, opponent, level, myName, theirName }) {
  const other =
    opponent.value === "bot" ? { bot: level.value } : { userId: theirName.value.trim() };
  const rules = game.value === "gomoku" ? GAMES.gomoku : GAMES.classic;
  return {
    settings: { ...rules, players: [{ userId: myName.value.trim() }, other] },
    seats: opponent.value === "here" ? [1, 2] : [1],
  };
}

/** @param {HTMLFormElement} form */
function chosenClock({ clock }) {
  return clock.value ? { ...clock.selectedOptions[0].dataset, firstMove: FIRST_MOVE } : undefined;
}
