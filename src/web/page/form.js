// The part of the form for a game with custom rules. The server decides what is valid.

import { byId, fromTemplate } from "./dom.js";
import { applySeatColour } from "./marks.js";

const DEFAULT_WIN_LENGTH = 5;
const MAX_SEATS = 16;

/** Adds the fields of every seat, with names such as `symbol2`. */
export function addSeatFields() {
  for (let seat = 1; seat <= MAX_SEATS; seat++) {
    const fields = /** @type {HTMLElement} */ (fromTemplate("seat").firstElementChild);
    fields.querySelector("legend")?.replaceChildren(`Player ${seat}`);
    for (const input of fields.querySelectorAll("[name]")) {
      input.setAttribute("name", `${input.getAttribute("name")}${seat}`);
    }
    applySeatColour(fields, seat);
    byId("seats").append(fields);
  }
}

/** Makes the fields follow the board's size and the number of players.
 * @param {HTMLFormElement} form
 */
export function setUpCustomRules({ size, winLength, playerCount }) {
  const defaultWinLength = () => Math.min(size.valueAsNumber, DEFAULT_WIN_LENGTH);
  let isWinLengthEdited = winLength.valueAsNumber !== defaultWinLength();
  winLength.oninput = () => {
    isWinLengthEdited = true;
  };
  size.oninput = () => {
    if (!size.validity.valid) return;
    winLength.max = size.value;
    if (!isWinLengthEdited) winLength.valueAsNumber = defaultWinLength();
  };
  playerCount.oninput = () => {
    if (playerCount.validity.valid) showSeats(playerCount.valueAsNumber);
  };
  winLength.max = size.value;
  showSeats(playerCount.valueAsNumber || 2);
}

/** @param {HTMLFormElement} form */
export function customRules(form) {
  const seats = Array.from({ length: form.playerCount.valueAsNumber }, (_, index) => index + 1);
  const playedBy = (/** @type {number} */ seat) => form[`who${seat}`].value;
  const settings = {
    size: form.size.valueAsNumber,
    winLength: form.winLength.valueAsNumber,
    exactLength: Boolean(form.exact.value),
    players: seats.map((seat) => ({
      symbol: form[`symbol${seat}`].value.trim(),
      userId: form[`name${seat}`].value.trim(),
      bot: playedBy(seat).startsWith("BOT_") ? playedBy(seat) : undefined,
    })),
  };
  return { settings, seats: seats.filter((seat) => playedBy(seat) === "here") };
}

/** @param {number} count */
function showSeats(count) {
  byId("seats")
    .querySelectorAll("fieldset")
    .forEach((seat, index) => {
      seat.hidden = index >= count;
    });
}
