// The part of the form for a game with custom rules. The server decides what is valid.

import { byId, field, fromTemplate } from "./dom.js";
import { applySeatColour } from "./marks.js";

const DEFAULT_WIN_LENGTH = 5;

export function setUpCustomRules() {
  const [size, winLength, count] = ["size", "win-length", "player-count"].map(field);
  let isWinLengthEdited = false;
  winLength.oninput = () => {
    isWinLengthEdited = true;
  };
  size.oninput = () => {
    if (!size.validity.valid) return;
    winLength.max = size.value;
    if (!isWinLengthEdited)
      winLength.valueAsNumber = Math.min(size.valueAsNumber, DEFAULT_WIN_LENGTH);
  };
  count.oninput = () => {
    if (count.validity.valid) showSeats(count.valueAsNumber);
  };
  showSeats(count.valueAsNumber);
}

/** @param {HTMLFormElement} form */
export function customRules(form) {
  const data = new FormData(form);
  const [symbols, names, playerKinds] = ["symbol", "name", "who"].map((name) =>
    data.getAll(name).map((value) => String(value).trim()),
  );
  const settings = {
    size: field("size").valueAsNumber,
    winLength: field("win-length").valueAsNumber,
    exactLength: Boolean(field("exact").value),
    players: playerKinds.map((kind, index) => ({
      symbol: symbols[index],
      userId: names[index],
      bot: kind.startsWith("BOT_") ? kind : undefined,
    })),
  };
  return {
    settings,
    seats: playerKinds.flatMap((kind, index) => (kind === "here" ? [index + 1] : [])),
  };
}

/**
 * Shows this many seats. Spare ones are hidden and not removed, so that typing "12" loses nothing.
 * @param {number} count
 */
function showSeats(count) {
  const seats = byId("seats");
  while (seats.children.length < count) seats.append(fromTemplate("seat"));
  seats.querySelectorAll("fieldset").forEach((seat, index) => {
    seat.hidden = seat.disabled = index >= count;
    seat.querySelector("legend")?.replaceChildren(`Player ${index + 1}`);
    applySeatColour(seat, index + 1);
  });
}
