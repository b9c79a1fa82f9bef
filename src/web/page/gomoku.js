// Which games are shown as gomoku, with black and white stones and lettered columns.

/** @typedef {import("./types.js").Settings} Settings */

const MIN_SIZE = 9;
const COLUMN_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** Players who chose symbols of their own keep them. @param {Settings} game */
export function isGomoku({ size, winLength, players }) {
  const hasUsualSymbols = players.every(({ symbol }) => symbol === "X" || symbol === "O");
  return winLength === 5 && size >= MIN_SIZE && size <= COLUMN_LETTERS.length && hasUsualSymbols;
}

/**
 * Black moves first, whichever seat that is.
 * @param {Settings} game
 * @param {number} seat
 */
export function stoneColour({ firstPlayer = 1 }, seat) {
  return seat === firstPlayer ? "Black" : "White";
}

/** @param {number} col */
export function columnLetter(col) {
  return COLUMN_LETTERS[col];
}

/**
 * The dots by which players find their way on a board.
 * @param {number} size
 * @returns {import("./types.js").Cell[]}
 */
export function starPoints(size) {
  const near = size < 13 ? 2 : 3;
  const sides = [near, size - 1 - near];
  const corners = sides.flatMap((row) => sides.map((col) => ({ row, col })));
  const middle = (size - 1) / 2;
  return Number.isInteger(middle) ? [...corners, { row: middle, col: middle }] : corners;
}
