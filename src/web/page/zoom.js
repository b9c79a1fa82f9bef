// The size of the board's cells, and which of them are in sight.

import { byId } from "./dom.js";

const LARGEST_WITHOUT_ZOOM = 8;
/** In pixels: the least cell that is easy to hit, the one used instead, and the extremes. */
const CELL = { least: 22, comfortable: 32, largest: 96, tiny: 10 };
const STEP = 1.4;

export class Zoom {
  #viewport = byId("viewport");
  #size;
  #cell = 0;
  /** Unset until the user zooms. @type {number | undefined} */
  #chosen;

  /**
   * @param {number} size
   * @param {AbortSignal} signal
   */
  constructor(size, signal) {
    this.#size = size;
    this.#viewport.style.setProperty("--size", String(size));
    this.#viewport.classList.toggle("dense", size > LARGEST_WITHOUT_ZOOM);
    byId("zoom").hidden = size <= LARGEST_WITHOUT_ZOOM;
    byId("zoom-in").onclick = () => this.#choose(this.#cell * STEP);
    byId("zoom-out").onclick = () => this.#choose(this.#cell / STEP);
    byId("zoom-fit").onclick = () => this.#choose(0);
    this.#apply();
    addEventListener("resize", () => this.#apply(), { signal });
  }

  /** Scrolls to a cell unless it is in sight. @param {import("./types.js").Cell} cell */
  reveal({ row, col }) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#viewport;
    const [x, y] = [(col + 0.5) * this.#cell, (row + 0.5) * this.#cell];
    const [left, top] = [x - scrollLeft, y - scrollTop];
    if (left < 0 || top < 0 || left > clientWidth || top > clientHeight) this.#centre(x, y);
  }

  /** @param {number} pixels */
  #choose(pixels) {
    this.#chosen = Math.min(pixels, CELL.largest);
    this.#apply();
  }

  /** Keeps the middle of the view where it is; at first, that is the middle of the board. */
  #apply() {
    const viewport = this.#viewport;
    const middle = (/** @type {number} */ scroll, /** @type {number} */ extent) =>
      this.#cell ? (scroll + extent / 2) / this.#cell : this.#size / 2;
    const col = middle(viewport.scrollLeft, viewport.clientWidth);
    const row = middle(viewport.scrollTop, viewport.clientHeight);
    const fit = (viewport.getBoundingClientRect().width - 2 * viewport.clientLeft) / this.#size;
    this.#cell = Math.max(fit, this.#chosen ?? (fit < CELL.least ? CELL.comfortable : 0));
    viewport.style.setProperty("--cell", `${this.#cell}px`);
    viewport.classList.toggle("whole", this.#cell === fit);
    viewport.classList.toggle("small", this.#cell < CELL.least);
    viewport.classList.toggle("tiny", this.#cell < CELL.tiny);
    this.#centre(col * this.#cell, row * this.#cell);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #centre(x, y) {
    this.#viewport.scrollTo(
      x - this.#viewport.clientWidth / 2,
      y - this.#viewport.clientHeight / 2,
    );
  }
}
