// The board: an ARIA grid that is built once, and then touched only where it changes.

import { byId, makeElement } from "./dom.js";
import { columnLetter, isGomoku } from "./gomoku.js";
import { drawMark } from "./marks.js";
import { drawGrid } from "./picture.js";
import { describeCell, symbolOf } from "./words.js";
import { Zoom } from "./zoom.js";

/** @typedef {import("./types.js").Cell} Cell */
/** @typedef {Cell & {player: number}} Move */

export class Board {
  #game;
  #zoom;
  #grid = makeElement("div", "");
  /** The cells' elements, row by row. @type {HTMLElement[]} */
  #cells = [];
  /** The player drawn on each cell, or 0. */
  #drawn;
  /** The cells that have each highlight, by its class. @type {Map<string, HTMLElement[]>} */
  #highlights = new Map();
  /** The index of the one cell that Tab stops at. */
  #cursor;
  /** Whether the board shows a live game that is played here. If not, ← and → step through history. */
  #inPlay = false;
  #playable = false;
  /** A small cell that was tapped once, and needs a second tap. @type {Cell | undefined} */
  tapped;

  /**
   * @param {import("./types.js").Settings} game
   * @param {(cell: Cell) => void} onPick Called for empty cells only.
   * @param {AbortSignal} signal
   */
  constructor(game, onPick, signal) {
    const { size } = game;
    this.#game = game;
    this.#drawn = new Uint8Array(size * size);
    this.#build();
    this.#zoom = new Zoom(size, signal);
    this.#cursor = this.#indexOf({ row: size >> 1, col: size >> 1 });
    this.#cells[this.#cursor].tabIndex = 0;

    const pick = () => {
      this.#setTapped(undefined);
      if (!this.#drawn[this.#cursor]) onPick(this.#cellAt(this.#cursor));
    };
    // Not every browser says in a click event whether a finger made it.
    let isFinger = false;
    this.#grid.onpointerdown = ({ pointerType }) => {
      isFinger = pointerType === "touch";
    };
    this.#grid.onclick = ({ target }) => {
      const index = this.#cells.indexOf(/** @type {HTMLElement} */ (target));
      if (index < 0) return;
      const isConfirmed = this.tapped && index === this.#indexOf(this.tapped);
      const needsSecondTap = isFinger && this.#zoom.isHardToTap && !isConfirmed;
      this.#moveCursor(index);
      if (needsSecondTap && this.#playable && !this.#drawn[index])
        this.#setTapped(this.#cellAt(index));
      else pick();
    };
    // With `.playable .cell:hover` instead, each turn would restyle every cell.
    this.#grid.onpointerover = ({ target }) => {
      const index = this.#cells.indexOf(/** @type {HTMLElement} */ (target));
      this.#highlight("aimed", index < 0 ? [] : [this.#cellAt(index)]);
    };
    this.#grid.onkeydown = (event) => {
      if (event.altKey || event.metaKey) return;
      if (/^Arrow(Left|Right)$/.test(event.key) && !this.#inPlay && !event.shiftKey) return;
      const destination = this.#destination(event.key);
      if (destination) this.#moveCursor(this.#indexOf(destination));
      else if (event.key === "Enter" || event.key === " ") pick();
      else return;
      event.preventDefault();
    };
  }

  /**
   * @param {object} position
   * @param {Move[]} position.moves
   * @param {Move} [position.pending] A move that was sent, but is not yet confirmed.
   * @param {Cell[]} position.line The winning line.
   * @param {Cell[]} position.advised The cell of a hint, if any.
   * @param {boolean} position.numbered Whether gomoku's stones show the order of the moves.
   * @param {boolean} position.inPlay Whether this is the latest position of a game played here.
   * @param {boolean} position.playable Whether a move can be made now.
   */
  show({ moves, pending, line, advised, numbered, inPlay, playable }) {
    this.#inPlay = inPlay;
    this.#playable = playable;
    if (!playable) this.#setTapped(undefined);
    const wanted = new Uint8Array(this.#drawn.length);
    for (const move of pending ? [...moves, pending] : moves)
      wanted[this.#indexOf(move)] = move.player;
    wanted.forEach((player, index) => {
      if (player !== this.#drawn[index]) this.#draw(index, player);
    });
    if (isGomoku(this.#game)) this.#numberStones(numbered ? moves : []);
    const last = moves.at(-1);
    if (last && this.#cells[this.#indexOf(last)] !== this.#highlights.get("last")?.[0]) {
      this.#zoom.reveal(last);
    }
    if (advised.length) this.#zoom.reveal(advised[0]);
    this.#highlight("advised", advised);
    this.#highlight("last", last ? [last] : []);
    this.#highlight("pending", pending ? [pending] : []);
    this.#highlight("won", line);
    this.#drawWinningLine(line);
    this.#grid.classList.toggle("playable", playable);
    this.#grid.setAttribute("aria-readonly", String(!playable));
  }

  /** @param {Move[]} moves */
  #numberStones(moves) {
    for (const cell of this.#grid.querySelectorAll("[data-move]"))
      cell.removeAttribute("data-move");
    moves.forEach((move, index) => {
      this.#cells[this.#indexOf(move)].dataset.move = String(index + 1);
    });
  }

  /** @param {Cell | undefined} cell */
  #setTapped(cell) {
    this.tapped = cell;
    this.#highlight("tapped", cell ? [cell] : []);
  }

  #build() {
    const { size } = this.#game;
    this.#grid.setAttribute("role", "grid");
    this.#grid.setAttribute("aria-label", "Board");
    for (let index = 0; index < size * size; index++) {
      this.#cells.push(makeElement("div", "cell"));
      this.#cells[index].setAttribute("role", "gridcell");
      // If only one cell could take the focus, a browser would move nearby taps onto it.
      this.#cells[index].tabIndex = -1;
      this.#label(index);
    }
    for (let first = 0; first < size * size; first += size) {
      const row = makeElement("div", "row", ...this.#cells.slice(first, first + size));
      row.setAttribute("role", "row");
      this.#grid.append(row);
    }
    const hasStones = isGomoku(this.#game);
    byId("viewport").classList.toggle("gomoku", hasStones);
    for (let index = 0; index < size; index++) {
      const number = String(index + 1);
      byId("rows").append(makeElement("span", "", number));
      byId("columns").append(makeElement("span", "", hasStones ? columnLetter(index) : number));
    }
    byId("cells").append(this.#grid);
    byId("grid").append(drawGrid(this.#game));
    byId("grid").setAttribute("viewBox", `0 0 ${size} ${size}`);
    byId("line").setAttribute("viewBox", `-0.5 -0.5 ${size} ${size}`);
  }

  /**
   * @param {number} index
   * @param {number} player
   */
  #draw(index, player) {
    this.#drawn[index] = player;
    drawMark(this.#cells[index], player, symbolOf(this.#game, player));
    this.#label(index);
  }

  /** @param {number} index */
  #label(index) {
    const content = symbolOf(this.#game, this.#drawn[index]) || "empty";
    this.#cells[index].setAttribute(
      "aria-label",
      `${describeCell(this.#game, this.#cellAt(index))}, ${content}`,
    );
  }

  /**
   * Gives a class to these cells, and takes it from those that had it.
   * @param {string} className
   * @param {Cell[]} cells
   */
  #highlight(className, cells) {
    const elements = cells.map((cell) => this.#cells[this.#indexOf(cell)]);
    for (const element of [...(this.#highlights.get(className) ?? []), ...elements]) {
      element.classList.toggle(className, elements.includes(element));
    }
    this.#highlights.set(className, elements);
  }

  /** @param {Cell[]} line */
  #drawWinningLine(line) {
    const [from, to] = [line[0], line.at(-1)];
    byId("line").classList.toggle("drawn", Boolean(to));
    if (!to) return;
    const ends = { x1: from.col, y1: from.row, x2: to.col, y2: to.row };
    for (const [name, value] of Object.entries(ends)) {
      byId("line").firstElementChild?.setAttribute(name, String(value));
    }
  }

  /**
   * The cell that a key moves the cursor to.
   * @param {string} key
   * @returns {Cell | undefined}
   */
  #destination(key) {
    const { row, col } = this.#cellAt(this.#cursor);
    const edge = this.#game.size - 1;
    return {
      ArrowUp: { row: Math.max(row - 1, 0), col },
      ArrowDown: { row: Math.min(row + 1, edge), col },
      ArrowLeft: { row, col: Math.max(col - 1, 0) },
      ArrowRight: { row, col: Math.min(col + 1, edge) },
      PageUp: { row: Math.max(row - 10, 0), col },
      PageDown: { row: Math.min(row + 10, edge), col },
      Home: { row, col: 0 },
      End: { row, col: edge },
    }[key];
  }

  /** @param {number} index */
  #moveCursor(index) {
    const [from, to] = [this.#cells[this.#cursor], this.#cells[index]];
    this.#cursor = index;
    to.tabIndex = 0;
    to.focus({ preventScroll: true });
    to.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (from !== to) from.tabIndex = -1;
  }

  /** @param {Cell} cell */
  #indexOf({ row, col }) {
    return row * this.#game.size + col;
  }

  /** @param {number} index */
  #cellAt(index) {
    return { row: Math.floor(index / this.#game.size), col: index % this.#game.size };
  }
}
