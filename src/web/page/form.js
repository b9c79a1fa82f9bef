// The form for a game with any rules. The server has the last word on what is valid.

import { byId, field, fromTemplate } from "./dom.js";
import { colour } from "./marks.js";
import { chosenClock, start } from "./start.js";

const SUGGESTED_LINE = 5;

/** @param {import("./api.js").Api} api */
export function setUpForm(api) {
  const form = /** @type {HTMLFormElement} */ (byId("custom"));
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

  form.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const [symbols, names, whos] = ["symbol", "name", "who"].map((name) =>
      data.getAll(name).map((value) => String(value).trim()),
    );
    const settings = {
      size: size.valueAsNumber,
      winLength: winLength.valueAsNumber,
      exactLength: Boolean(field("exact").value),
      timeControl: chosenClock(),
      players: whos.map((who, index) => ({
        symbol: symbols[index],
        userId: names[index],
        bot: who.startsWith("BOT_") ? who : undefined,
      })),
    };
    start(
      api,
      settings,
      whos.flatMap((who, index) => (who === "here" ? [index + 1] : [])),
    );
  };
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
