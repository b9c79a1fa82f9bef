// The size of the board's cells, and which of them are in sight.

import { byId } from "./dom.js";

const LARGEST_WITHOUT_COORDINATES = 8;
const LARGEST_WITHOUT_ZOOM = 20;
/** In pixels, as are the sizes of a cell. */
const GUTTER = 20;
const CELL = { tiny: 10, small: 14, least: 22, comfortable: 32, finger: 40, largest: 96 };
const STEP = 1.4;

export class Zoom {
  #viewport = byId("viewport");
  #size;
  #gutter;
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
    this.#gutter = size > LARGEST_WITHOUT_COORDINATES ? GUTTER : 0;
    this.#viewport.style.setProperty("--gutter", `${this.#gutter}px`);
    this.#viewport.classList.toggle("dense", this.#gutter > 0);
    if (size <= LARGEST_WITHOUT_ZOOM) this.#chosen = 0;
    byId("zoom").hidden = size <= LARGEST_WITHOUT_ZOOM;
    byId("zoom-in").onclick = () => this.#choose(this.#cell * STEP);
    byId("zoom-out").onclick = () => this.#choose(this.#cell / STEP);
    byId("zoom-fit").onclick = () => this.#choose(0);
    this.#apply();
    addEventListener("resize", () => this.#apply(), { signal });
  }

  get isHardToTap() {
    return this.#cell < CELL.finger;
  }

  /** The pixels of the board that are in sight, across and down. */
  get #extent() {
    return this.#viewport.clientWidth - this.#gutter;
  }

  /** Scrolls to a cell unless it is in sight. @param {import("./types.js").Cell} cell */
  reveal({ row, col }) {
    const { scrollLeft, scrollTop } = this.#viewport;
    const [x, y] = [(col + 0.5) * this.#cell, (row + 0.5) * this.#cell];
    const [left, top] = [x - scrollLeft, y - scrollTop];
    if (Math.min(left, top) < 0 || Math.max(left, top) > this.#extent) this.#centre(x, y);
  }

  /** @param {number} pixels */
  #choose(pixels) {
    this.#chosen = Math.min(pixels, CELL.largest);
    this.#apply();
  }

  /** Keeps the middle of the view where it is; at first, that is the middle of the board. */
  #apply() {
    const viewport = this.#viewport;
    const middle = (/** @type {number} */ scroll) =>
      this.#cell ? (scroll + this.#extent / 2) / this.#cell : this.#size / 2;
    const col = middle(viewport.scrollLeft);
    const row = middle(viewport.scrollTop);
    const room = viewport.getBoundingClientRect().width - 2 * viewport.clientLeft - this.#gutter;
    const fit = room / this.#size;
    this.#cell = Math.max(fit, this.#chosen ?? (fit < CELL.least ? CELL.comfortable : 0));
    viewport.style.setProperty("--cell", `${this.#cell}px`);
    viewport.classList.toggle("whole", this.#cell === fit);
    viewport.classList.toggle("small", this.#cell < CELL.small);
    viewport.classList.toggle("tiny", this.#cell < CELL.tiny);
    this.#centre(col * this.#cell, row * this.#cell);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #centre(x, y) {
    this.#viewport.scrollTo(x - this.#extent / 2, y - this.#extent / 2);
  }
}
