// Games and events in words.

/** @typedef {import("./types.js").Settings} Settings */

/**
 * @param {Settings} game
 * @param {number} seat
 */
export function symbolOf(game, seat) {
  return game.players[seat - 1]?.symbol ?? "";
}

/**
 * @param {Settings} game
 * @param {number} seat
 */
export function nameOf(game, seat) {
  const { userId, bot } = game.players[seat - 1];
  // Isolated, so that a right-to-left name does not reorder the words around it.
  if (userId) return `\u2068${userId}\u2069`;
  return bot ? "Computer" : `Player ${seat}`;
}

/** @param {Settings} game */
export function rulesOf({ size, winLength }) {
  return `${size} × ${size}, ${winLength} in a row`;
}

/**
 * @param {Settings} game
 * @param {import("./types.js").Standing} standing
 * @param {number[]} seats Those played on this device.
 */
export function statusOf(game, { status, winner, nextPlayer, endReason }, seats) {
  const you = seats.length === 1 ? seats[0] : 0;
  if (nextPlayer) {
    if (nextPlayer === you) return "Your turn";
    const symbol = symbolOf(game, nextPlayer);
    return game.players[nextPlayer - 1].bot ? `${symbol} is thinking…` : `${symbol} to move`;
  }
  if (!winner) return status === "GAME_STATUS_DRAW" ? "A draw" : "Aborted";
  const who = winner === you ? "You win" : `${symbolOf(game, winner)} wins`;
  if (endReason === "END_REASON_TIMEOUT") return `${who} on time`;
  return endReason === "END_REASON_RESIGNATION" ? `${who} by resignation` : who;
}

/** Counts from 1, as people do. @param {import("./types.js").Cell} cell */
export function placeOf({ row, col }) {
  return `row ${row + 1}, column ${col + 1}`;
}

/**
 * @param {Settings} game
 * @param {import("./types.js").GameEvent} event
 */
export function storyOf(game, { moved, resigned, timedOut, aborted }) {
  if (moved) return `${symbolOf(game, moved.player)} played ${placeOf(moved)}.`;
  if (resigned) return `${symbolOf(game, resigned.player)} resigned.`;
  if (timedOut) return `${symbolOf(game, timedOut.player)} ran out of time.`;
  return aborted ? "The game was aborted." : "The game began.";
}

/** @param {number} seconds */
export function clockFace(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}
