// The seats that this browser has played, so that the list leads back to them.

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
