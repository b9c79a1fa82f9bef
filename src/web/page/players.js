// Who plays, whose turn it is, and how long they have.

import { serverTime } from "./connection.js";
import { makeElement } from "./dom.js";
import { applySeatColour, drawMark } from "./marks.js";
import { formatClock, nameOf, symbolOf } from "./words.js";

export const CLOCK_TICK_INTERVAL_MS = 200;
const URGENT_SECONDS = 10;
/** An invitation gives a day to turn up, which is not worth a countdown. */
const MAX_COUNTDOWN_SECONDS = 12 * 3600;

/**
 * @param {HTMLElement} list
 * @param {import("./types.js").Settings} game
 * @param {import("./types.js").GameState} state
 * @param {number[]} seats The seats played on this device.
 * @param {number[]} out The seats that are out of the game.
 */
export function showPlayers(list, game, state, seats, out) {
  const rows = game.players.map(({ bot }, index) => {
    const seat = index + 1;
    // An overrule can give the game to a player who resigned.
    const isOut = out.includes(seat) && seat !== state.winner;
    const notes = [
      bot?.replace("BOT_LEVEL_", "").toLowerCase(),
      seats.includes(seat) && (seats.length === 1 ? "you" : "here"),
      isOut && "out",
    ];
    const clock = makeElement("span", "clock");
    clock.setAttribute("role", "timer");
    const row = makeElement(
      "li",
      isOut ? "out" : "",
      drawMark(makeElement("span", "cell"), seat, symbolOf(game, seat)),
      makeElement("span", "name", nameOf(game, seat)),
      makeElement("span", "quiet", notes.filter(Boolean).join(" · ")),
      makeElement("span", "badge", badgeOf(state, seat, out)),
      clock,
    );
    applySeatColour(row, seat);
    row.classList.toggle("winner", seat === state.winner);
    row.setAttribute("aria-current", String(seat === state.nextPlayer));
    return row;
  });
  list.replaceChildren(...rows);
  // On a phone, many players share a row that scrolls.
  const onTurn = rows[(state.nextPlayer ?? 0) - 1];
  if (onTurn) list.scrollLeft = onTurn.offsetLeft - rows[0].offsetLeft;
}

/**
 * @param {import("./types.js").GameState} state
 * @param {number} seat
 * @param {number[]} out
 */
function badgeOf({ winner, endReason, awaitedPlayers }, seat, out) {
  if (seat === winner) return "Won";
  const hasTimedOut = endReason === "END_REASON_TIMEOUT" && out.includes(seat);
  return hasTimedOut && awaitedPlayers?.includes(seat) ? "Absent" : "";
}

/**
 * @param {HTMLElement} list
 * @param {import("./types.js").GameState} state
 * @param {boolean} running False while an earlier version of the game is shown.
 */
export function showClocks(list, state, running) {
  const { nextPlayer, awaitedPlayers = [], timeLeft = [] } = state;
  const hasEndedUnplayed = !nextPlayer && awaitedPlayers.length > 0;
  list.querySelectorAll(".clock").forEach((clock, index) => {
    const seat = index + 1;
    const limits = timeLeft[index] ? [Number.parseFloat(timeLeft[index])] : [];
    // The time to turn up is not on the clock.
    const isTicking = running && seat === nextPlayer && !awaitedPlayers.includes(seat);
    if (isTicking && state.moveDeadline) limits.push(secondsUntil(state.moveDeadline));
    const seconds = Math.ceil(Math.min(...limits));
    clock.textContent = limits.length && !hasEndedUnplayed ? formatClock(seconds) : "";
    clock.classList.toggle("urgent", seconds <= URGENT_SECONDS);
  });
}

/**
 * Says how long the player on turn has left to turn up. Empty once that player has moved.
 * @param {import("./types.js").Settings} game
 * @param {import("./types.js").GameState} state
 * @param {number[]} seats The seats played on this device.
 */
export function describeTimeToTurnUp(
  game,
  { nextPlayer = 0, awaitedPlayers, moveDeadline },
  seats,
) {
  if (!moveDeadline || !awaitedPlayers?.includes(nextPlayer)) return "";
  const seconds = Math.ceil(secondsUntil(moveDeadline));
  if (seconds > MAX_COUNTDOWN_SECONDS) return "";
  if (seats.includes(nextPlayer)) return `Make your first move within ${formatClock(seconds)}`;
  return `${formatClock(seconds)} for ${nameOf(game, nextPlayer)} to turn up`;
}

/** @param {string} deadline */
function secondsUntil(deadline) {
  return Math.max(0, (Date.parse(deadline) - serverTime()) / 1000);
}
