// A board as a small drawing, which takes no input.

import { applySeatColour } from "./marks.js";

/** X and O are drawn, so that they match in every font. @type {Record<string, string | undefined>} */
const SHAPES = {
  X: "m.28 .28l.44 .44m0 -.44l-.44 .44",
  O: "m.25 .5a.25 .25 0 0 0 .5 0a.25 .25 0 0 0 -.5 0",
};

/**
 * @param {number} size
 * @param {number[]} cells Row by row: the player on each, or 0.
 * @param {string[]} symbols Player 1's first.
 * @param {import("./types.js").Cell[]} [marked] The cells to highlight.
 */
export function drawPicture(size, cells, symbols, marked = []) {
  const picture = shape("svg", { class: "picture", viewBox: `0 0 ${size} ${size}` });
  picture.ariaHidden = "true";
  for (const { row, col } of marked) {
    picture.append(shape("rect", { x: col, y: row, width: 1, height: 1 }));
  }
  picture.append(drawGrid(size));
  cells.forEach((seat, index) => {
    if (!seat) return;
    const mark = drawSymbol(symbols[seat - 1], index % size, Math.floor(index / size));
    mark.classList.add("mark");
    applySeatColour(mark, seat);
    picture.append(mark);
  });
  return picture;
}

/** The lines between a board's cells, each of which is one unit wide. @param {number} size */
export function drawGrid(size) {
  const offsets = Array.from({ length: size - 1 }, (_, index) => index + 1);
  const lines = offsets.map((offset) => `M${offset} 0v${size}M0 ${offset}h${size}`);
  return shape("path", { class: "grid", d: lines.join("") });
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
