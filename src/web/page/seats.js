// Who sits where. The browser remembers its own seats, so that the list leads back to them.

const STORED_AS = "tictactoe-seats";
const MOST_GAMES = 200;

/** @returns {Map<string, number[]>} */
function stored() {
  return new Map(JSON.parse(localStorage.getItem(STORED_AS) ?? "[]"));
}

/** @param {string} gameId */
export function seatsIn(gameId) {
  return stored().get(gameId) ?? [];
}

/**
 * @param {string} gameId
 * @param {number[]} seats
 */
export function remember(gameId, seats) {
  if (!seats.length) return;
  const games = stored().set(gameId, [...new Set([...seatsIn(gameId), ...seats])]);
  localStorage.setItem(STORED_AS, JSON.stringify([...games].slice(-MOST_GAMES)));
}

/** @param {import("./types.js").Game} game */
export function humansOf(game) {
  return game.players.flatMap(({ bot }, index) => (bot ? [] : [index + 1]));
}

/** The seats that people play elsewhere. A watcher has nobody to invite.
 * @param {{game: import("./types.js").Game, seats: number[]}} scene
 */
export function guestsOf({ game, seats }) {
  return seats.length ? humansOf(game).filter((seat) => !seats.includes(seat)) : [];
}
