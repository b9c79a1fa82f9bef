// A board as a small drawing, which takes no input.

import { isGomoku, starPoints } from "./gomoku.js";
import { applySeatColour } from "./marks.js";
import { symbolOf } from "./words.js";

/** @typedef {import("./types.js").Settings} Settings */

/** X and O are drawn, so that they match in every font. @type {Record<string, string | undefined>} */
const SHAPES = {
  X: "m.28 .28l.44 .44m0 -.44l-.44 .44",
  O: "m.25 .5a.25 .25 0 0 0 .5 0a.25 .25 0 0 0 -.5 0",
};

/**
 * @param {Settings} game
 * @param {number[]} cells Row by row: the player on each, or 0.
 * @param {import("./types.js").Cell[]} [marked] The cells to highlight.
 */
export function drawPicture(game, cells, marked = []) {
  const { size } = game;
  const picture = shape("svg", { class: "picture", viewBox: `0 0 ${size} ${size}` });
  picture.classList.toggle("gomoku", isGomoku(game));
  picture.ariaHidden = "true";
  for (const { row, col } of marked) {
    picture.append(shape("rect", { x: col, y: row, width: 1, height: 1 }));
  }
  picture.append(drawGrid(game));
  cells.forEach((seat, index) => {
    if (!seat) return;
    const draw = isGomoku(game) ? drawStone : drawSymbol;
    const mark = draw(symbolOf(game, seat), index % size, Math.floor(index / size));
    mark.classList.add("mark");
    applySeatColour(mark, seat);
    picture.append(mark);
  });
  return picture;
}

/**
 * The lines of a board whose cells are one unit wide. They run between the cells, or in gomoku
 * through them.
 * @param {Settings} game
 */
export function drawGrid(game) {
  const { size } = game;
  const inset = isGomoku(game) ? 0.5 : 0;
  const length = size - 2 * inset;
  let lines = "";
  for (let offset = 1 - inset; offset < size; offset++) {
    lines += `M${offset} ${inset}v${length}M${inset} ${offset}h${length}`;
  }
  const grid = shape("g", { class: "grid" });
  grid.append(shape("path", { d: lines }));
  for (const { row, col } of isGomoku(game) ? starPoints(size) : []) {
    grid.append(shape("circle", { cx: col + 0.5, cy: row + 0.5, r: 0.11 }));
  }
  return grid;
}

/**
 * @param {string} colour
 * @param {number} x
 * @param {number} y
 */
function drawStone(colour, x, y) {
  return shape("circle", { "data-symbol": colour, cx: x + 0.5, cy: y + 0.5, r: 0.45 });
}

/**
 * @param {string} symbol
 * @param {number} x
 * @param {number} y
 */
function drawSymbol(symbol, x, y) {
  if (SHAPES[symbol]) return shape("path", { d: `M${x} ${y}${SHAPES[symbol]}` });
  const text = shape("text", { x: x + 0.5, y: y + 0.5 });
  text.textContent = symbol;
  return text;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}
