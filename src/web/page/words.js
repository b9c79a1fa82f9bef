// Games and events in words.

import { columnLetter, isGomoku, stoneColour } from "./gomoku.js";

/** @typedef {import("./types.js").Settings} Settings */

/** The name in the token of an arbiter who was given none. */
export const UNNAMED_ARBITER = "arbiter";

/**
 * A player's symbol, or in gomoku "Black" or "White".
 * @param {Settings} game
 * @param {number} seat 0 has no symbol.
 */
export function symbolOf(game, seat) {
  if (!seat) return "";
  return isGomoku(game) ? stoneColour(game, seat) : (game.players[seat - 1].symbol ?? "");
}

/**
 * @param {Settings} game
 * @param {number} seat
 */
export function nameOf(game, seat) {
  const { userId, bot } = game.players[seat - 1];
  if (userId) return isolateBidi(userId);
  if (game.labels?.bye) return "Bye";
  if (!bot) return `Player ${seat}`;
  return game.players.filter((player) => player.bot).length > 1 ? `Computer ${seat}` : "Computer";
}

/**
 * @param {Settings} game
 * @param {number} seat A seat that is played on another device.
 */
export function friendName(game, seat) {
  const isNameless = game.players.length === 2 && !game.players[seat - 1].userId;
  return isNameless ? "your friend" : nameOf(game, seat);
}

/** Keeps right-to-left text from reordering the words around it. @param {string} text */
export function isolateBidi(text) {
  return `\u2068${text}\u2069`;
}

/** @param {Settings} game */
export function describeRules({ size, winLength, exactLength }) {
  return `${size} × ${size}, ${exactLength ? "exactly " : ""}${winLength} in a row`;
}

/**
 * @param {Settings} game
 * @param {number[]} seats The seats played on this device.
 */
export function describeRole(game, seats) {
  const symbols = seats.map((seat) => symbolOf(game, seat));
  return symbols.length ? `You play ${symbols.join(", ")}` : "You are watching";
}

/** A round's title, such as "Spring cup, round 1". @param {Record<string, string>} labels */
export function describeRound({ tournament, ...others }) {
  const parts = Object.entries(others).map(([key, value]) => `${key} ${isolateBidi(value)}`);
  const text = (tournament ? [isolateBidi(tournament), ...parts] : parts).join(", ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Such as "Board 2", with the round if the view has several. A game with no board has its id.
 * @param {import("./types.js").Game} game
 * @param {Record<string, string>} viewLabels
 */
export function describeBoard({ gameId, labels = {} }, viewLabels) {
  const { round, board } = labels;
  if (!board) return gameId;
  return describeRound(round && !viewLabels.round ? { round, board } : { board });
}

/** @type {Record<string, string | undefined>} */
const END_REASON_PHRASES = {
  END_REASON_TIMEOUT: " on time",
  END_REASON_RESIGNATION: " by resignation",
  END_REASON_AGREEMENT: " by agreement",
  END_REASON_DECLARED: " by decision",
};

/**
 * @param {Settings} game
 * @param {import("./types.js").GameState} state
 * @param {number[]} seats The seats played on this device.
 */
export function describeStatus(game, state, seats) {
  const { status, winner, nextPlayer, endReason = "", paused } = state;
  if (paused) return "Paused";
  const you = seats.length === 1 ? seats[0] : 0;
  if (nextPlayer) {
    if (nextPlayer === you) return "Your turn";
    const name = nameOf(game, nextPlayer);
    return game.players[nextPlayer - 1].bot ? `${name} is thinking…` : `${name} to move`;
  }
  const reason = isForfeit(game, state) ? " by forfeit" : (END_REASON_PHRASES[endReason] ?? "");
  if (status === "GAME_STATUS_DRAW") return `A draw${reason}`;
  if (!winner) return endReason === "END_REASON_DECLARED" ? "Annulled" : "Aborted";
  if (game.labels?.bye && winner === 1) return `${nameOf(game, winner)} has a bye`;
  if (!you) return `${nameOf(game, winner)} wins${reason}`;
  if (winner === you) return `You win${reason}`;
  // Among more players, the reason may be another loser's.
  return game.players.length === 2 ? `You lose${reason}` : "You lose";
}

/**
 * Whether a game was won because none of the other players turned up.
 * @param {Settings} game
 * @param {import("./types.js").GameState} state
 */
function isForfeit(game, { winner, endReason, awaitedPlayers = [] }) {
  const absent = awaitedPlayers.filter((seat) => seat !== winner);
  return endReason === "END_REASON_TIMEOUT" && absent.length === game.players.length - 1;
}

/**
 * Names a cell, counting from 1.
 * @param {Settings} game
 * @param {import("./types.js").Cell} cell
 */
export function describeCell(game, { row, col }) {
  if (isGomoku(game)) return `${columnLetter(col)}${row + 1}`;
  return `row ${row + 1}, column ${col + 1}`;
}

/**
 * @param {Settings} game
 * @param {import("./types.js").GameEvent} event
 */
export function describeEvent(game, event) {
  const { moved, resigned, timedOut, aborted, declared, ruled, drawOffered } = event;
  if (moved) return `${nameOf(game, moved.player)} played ${describeCell(game, moved)}.`;
  if (resigned && game.labels?.bye) return "A bye counts as a win.";
  if (resigned) return `${nameOf(game, resigned.player)} resigned.`;
  if (timedOut && event.awaitedPlayers?.includes(timedOut.player))
    return `${nameOf(game, timedOut.player)} did not turn up.`;
  if (timedOut) return `${nameOf(game, timedOut.player)} ran out of time.`;
  if (drawOffered) return `${nameOf(game, drawOffered.player)} offered a draw.`;
  const { by = UNNAMED_ARBITER } = event;
  const arbiter = by === UNNAMED_ARBITER ? "The arbiter" : `The arbiter ${isolateBidi(by)}`;
  if (declared) return withNote(`${arbiter} decided the game.`, declared.note);
  if (ruled)
    return withNote(`${arbiter} ${describeRuling(game, ruled.ruling)}.`, ruled.ruling.note);
  return aborted ? `The game was aborted${byWhom(event)}.` : "The game began.";
}

/** Such as " by ann", or empty if the event has no name. @param {{by?: string}} event */
export function byWhom({ by }) {
  return by ? ` by ${isolateBidi(by)}` : "";
}

/**
 * @param {Settings} game
 * @param {import("./types.js").Ruling} ruling
 */
function describeRuling(game, { pause, resume, addTime, takeBack, revokeTokens, overrule, warn }) {
  if (pause) return "paused the game";
  if (resume) return "resumed the game";
  if (takeBack)
    return takeBack.moves > 1 ? `took ${takeBack.moves} moves back` : "took a move back";
  if (revokeTokens) return `replaced ${nameOf(game, revokeTokens.player)}'s link`;
  if (overrule) return overrule.annul ? "annulled the result" : "overruled the result";
  if (warn) return `warned ${nameOf(game, warn.player)}`;
  if (!addTime) return "made a ruling";
  const seconds = Number.parseFloat(addTime.time);
  const change = seconds < 0 ? `took ${-seconds} s from` : `gave ${seconds} s to`;
  return `${change} ${nameOf(game, addTime.player)}`;
}

/**
 * @param {string} sentence
 * @param {string | undefined} note
 */
function withNote(sentence, note) {
  return note ? `${sentence} Note: ${isolateBidi(note)}` : sentence;
}

/** @param {number} seconds */
export function formatClock(seconds) {
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  const twoDigits = (/** @type {number} */ count) => String(count).padStart(2, "0");
  if (hours >= 10) return `${hours} h ${minutes} min`;
  if (hours) return `${hours}:${twoDigits(minutes)}:${twoDigits(seconds % 60)}`;
  return `${minutes}:${twoDigits(seconds % 60)}`;
}
