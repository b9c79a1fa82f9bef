// Who plays each seat. The browser remembers its own, so that the list of games leads back to them.

const STORAGE_KEY = "tictactoe-seats";
const HOSTED_STORAGE_KEY = "tictactoe-hosted";
const MAX_GAMES = 200;

/** @returns {Map<string, number[]>} */
function stored() {
  return new Map(JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]"));
}

/** @param {string} gameId */
export function rememberedSeats(gameId) {
  return stored().get(gameId) ?? [];
}

/**
 * @param {string} gameId
 * @param {number[]} seats
 */
export function rememberSeats(gameId, seats) {
  if (!seats.length) return;
  const games = stored().set(gameId, [...new Set([...rememberedSeats(gameId), ...seats])]);
  localStorage.setItem(STORAGE_KEY, JSON.stringify([...games].slice(-MAX_GAMES)));
}

/** @param {import("./types.js").Game} game */
export function humanSeats(game) {
  return game.players.flatMap(({ bot }, index) => (bot ? [] : [index + 1]));
}

/** @returns {string[]} */
function hostedGames() {
  return JSON.parse(localStorage.getItem(HOSTED_STORAGE_KEY) ?? "[]");
}

/** Remembers a game that this browser started for others, with no seat of its own.
 * @param {string} gameId
 */
export function rememberHosted(gameId) {
  const games = [...hostedGames(), gameId].slice(-MAX_GAMES);
  localStorage.setItem(HOSTED_STORAGE_KEY, JSON.stringify(games));
}

/**
 * The seats that people play on other devices. None for a watcher, who has nobody to invite, unless
 * this browser started the game.
 * @param {{game: import("./types.js").Game, seats: number[]}} context
 */
export function guestSeats({ game, seats }) {
  if (!seats.length && !hostedGames().includes(game.gameId)) return [];
  return humanSeats(game).filter((seat) => !seats.includes(seat));
}
