// The first view: the choice of a game and an opponent, and the list of games.

import { rememberChoices } from "./choices.js";
import { addClockFields, chosenClock, showClockFields } from "./clock_fields.js";
import { byId, fromTemplate, setText, showView } from "./dom.js";
import { showError } from "./errors.js";
import { addSeatFields, customRules, setUpCustomRules } from "./form.js";
import { showList } from "./list.js";
import { drawPicture } from "./picture.js";
import { may } from "./roles.js";
import { FIRST_MOVE_TIMEOUT, RULES_BY_GAME, startGame } from "./start.js";

const STORAGE_KEY = "tictactoe-choices";
const PICTURE_SYMBOLS = ["X", "O", "#"];

/** @param {import("./api.js").Api} api */
export function showHome(api) {
  showView(fromTemplate("home"));
  const form = /** @type {HTMLFormElement} */ (byId("start"));
  for (const placeholder of form.querySelectorAll("[data-picture]")) {
    const cells = [...(placeholder.getAttribute("data-picture") ?? "")].map(
      (symbol) => PICTURE_SYMBOLS.indexOf(symbol) + 1,
    );
    const players = PICTURE_SYMBOLS.slice(0, Math.max(...cells)).map((symbol) => ({ symbol }));
    const size = Math.sqrt(cells.length);
    placeholder.replaceWith(drawPicture({ size, winLength: Math.min(size, 5), players }, cells));
  }
  addSeatFields();
  addClockFields();
  rememberChoices(form, STORAGE_KEY, ["theirName"]);
  setUpCustomRules(form);
  showRelevantFields(form);
  form.oninput = () => showRelevantFields(form);
  form.onsubmit = (event) => {
    event.preventDefault();
    const { settings, seats } = form.game.value === "own" ? customRules(form) : presetRules(form);
    const clock = chosenClock(form);
    const timeControl = clock && { ...clock, firstMove: FIRST_MOVE_TIMEOUT };
    startGame(api, { ...settings, timeControl }, seats);
  };
  showList(api).then(() => removeFormUnlessHost(api, form), showError);
}

/**
 * @param {import("./api.js").Api} api
 * @param {HTMLFormElement} form
 */
function removeFormUnlessHost(api, form) {
  if (may(api, "host")) return;
  form.remove();
  byId("for-clubs").remove();
  setText("home-title", "Watch a game");
}

/** @param {HTMLFormElement} form */
function showRelevantFields(form) {
  const isCustom = form.game.value === "own";
  const isWithBot = form.opponent.value === "bot";
  byId("own-rules").hidden = !isCustom;
  byId("own-rules").toggleAttribute("disabled", !isCustom);
  byId("opponents").hidden = isCustom;
  byId("my-name").hidden = isCustom;
  byId("their-name").hidden = isCustom || isWithBot;
  byId("level").hidden = isCustom || !isWithBot;
  showClockFields(form);
}

/** @param {HTMLFormElement} form */
function presetRules({ game, opponent, level, myName, theirName }) {
  const other =
    opponent.value === "bot" ? { bot: level.value } : { userId: theirName.value.trim() };
  return {
    settings: { ...RULES_BY_GAME[game.value], players: [{ userId: myName.value.trim() }, other] },
    seats: opponent.value === "here" ? [1, 2] : [1],
  };
}
