// Who plays, whose turn it is, and how long they have.

import { serverTime } from "./connection.js";
import { makeElement } from "./dom.js";
import { applySeatColour, drawMark } from "./marks.js";
import { formatClock, nameOf } from "./words.js";

export const CLOCK_TICK_INTERVAL_MS = 200;
const URGENT_SECONDS = 10;

/**
 * @param {HTMLElement} list
 * @param {import("./types.js").Settings} game
 * @param {import("./types.js").GameState} state
 * @param {number[]} seats The seats played on this device.
 * @param {number[]} out The seats that are out of the game.
 */
export function showPlayers(list, game, { nextPlayer, winner }, seats, out) {
  const rows = game.players.map(({ symbol = "", bot }, index) => {
    const seat = index + 1;
    const notes = [
      bot?.replace("BOT_LEVEL_", "").toLowerCase(),
      seats.includes(seat) && (seats.length === 1 ? "you" : "here"),
      out.includes(seat) && "out",
      seat === winner && "winner",
    ];
    const clock = makeElement("span", "clock");
    clock.setAttribute("role", "timer");
    const row = makeElement(
      "li",
      out.includes(seat) ? "out" : "",
      drawMark(makeElement("span", "cell"), seat, symbol),
      makeElement("span", "name", nameOf(game, seat)),
      makeElement("span", "quiet", notes.filter(Boolean).join(" · ")),
      clock,
    );
    applySeatColour(row, seat);
    row.setAttribute("aria-current", String(seat === (nextPlayer ?? winner)));
    return row;
  });
  list.replaceChildren(...rows);
  // On a phone, many players share a row that scrolls.
  const onTurn = rows[(nextPlayer ?? 0) - 1];
  if (onTurn) list.scrollLeft = onTurn.offsetLeft - rows[0].offsetLeft;
}

/**
 * @param {HTMLElement} list
 * @param {import("./types.js").GameState} state
 * @param {boolean} running False while an earlier version of the game is shown.
 */
export function showClocks(list, { nextPlayer, moveDeadline, timeLeft = [] }, running) {
  list.querySelectorAll(".clock").forEach((clock, index) => {
    const limits = timeLeft[index] ? [Number.parseFloat(timeLeft[index])] : [];
    if (running && moveDeadline && index + 1 === nextPlayer) {
      limits.push((Date.parse(moveDeadline) - serverTime()) / 1000);
    }
    // The smaller limit counts. A first move has a distant deadline, so its clock stands still.
    const seconds = Math.max(0, Math.ceil(Math.min(...limits)));
    clock.textContent = limits.length ? formatClock(seconds) : "";
    clock.classList.toggle("urgent", seconds <= URGENT_SECONDS);
  });
}
