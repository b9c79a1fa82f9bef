// The part of the form for a game with any rules. The server has the last word on what is valid.

import { byId, field, fromTemplate } from "./dom.js";
import { colour } from "./marks.js";

const SUGGESTED_LINE = 5;

export function setUpOwnRules() {
  const [size, winLength, count] = ["size", "win-length", "player-count"].map(field);
  let lineChosen = false;
  winLength.oninput = () => {
    lineChosen = true;
  };
  size.oninput = () => {
    if (!size.validity.valid) return;
    winLength.max = size.value;
    if (!lineChosen) winLength.valueAsNumber = Math.min(size.valueAsNumber, SUGGESTED_LINE);
  };
  count.oninput = () => {
    if (count.validity.valid) showSeats(count.valueAsNumber);
  };
  showSeats(count.valueAsNumber);
}

/** @param {HTMLFormElement} form */
export function ownRules(form) {
  const data = new FormData(form);
  const [symbols, names, whos] = ["symbol", "name", "who"].map((name) =>
    data.getAll(name).map((value) => String(value).trim()),
  );
  const settings = {
    size: field("size").valueAsNumber,
    winLength: field("win-length").valueAsNumber,
    exactLength: Boolean(field("exact").value),
    players: whos.map((who, index) => ({
      symbol: symbols[index],
      userId: names[index],
      bot: who.startsWith("BOT_") ? who : undefined,
    })),
  };
  return { settings, seats: whos.flatMap((who, index) => (who === "here" ? [index + 1] : [])) };
}

/** Hides spare seats instead of removing them, so that typing "12" loses nothing.
 * @param {number} count
 */
function showSeats(count) {
  const seats = byId("seats");
  while (seats.children.length < count) seats.append(fromTemplate("seat"));
  seats.querySelectorAll("fieldset").forEach((seat, index) => {
    seat.hidden = seat.disabled = index >= count;
    seat.querySelector("legend")?.replaceChildren(`Player ${index + 1}`);
    colour(seat, index + 1);
  });
}
