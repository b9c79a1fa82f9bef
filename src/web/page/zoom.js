// The size of the board's cells, and which of them are visible.

import { byId } from "./dom.js";

const MAX_SIZE_WITHOUT_COORDINATES = 8;
const MAX_SIZE_WITHOUT_ZOOM = 20;
/** The width of the coordinates beside the board. */
const GUTTER_PX = 20;
/** The sizes of a cell at which the board looks or behaves differently. */
const CELL_PX = { tiny: 10, small: 14, minReadable: 22, comfortable: 32, finger: 40, max: 96 };
const ZOOM_STEP = 1.4;

export class Zoom {
  #viewport = byId("viewport");
  #size;
  #gutter;
  #cellPx = 0;
  /** The size that the user zoomed to, where 0 fits the board. @type {number | undefined} */
  #chosenCellPx;

  /**
   * @param {number} size
   * @param {AbortSignal} signal
   */
  constructor(size, signal) {
    this.#size = size;
    this.#viewport.style.setProperty("--size", String(size));
    this.#gutter = size > MAX_SIZE_WITHOUT_COORDINATES ? GUTTER_PX : 0;
    this.#viewport.style.setProperty("--gutter", `${this.#gutter}px`);
    this.#viewport.classList.toggle("dense", this.#gutter > 0);
    if (size <= MAX_SIZE_WITHOUT_ZOOM) this.#chosenCellPx = 0;
    byId("zoom").hidden = size <= MAX_SIZE_WITHOUT_ZOOM;
    byId("zoom-in").onclick = () => this.#choose(this.#cellPx * ZOOM_STEP);
    byId("zoom-out").onclick = () => this.#choose(this.#cellPx / ZOOM_STEP);
    byId("zoom-fit").onclick = () => this.#choose(0);
    this.#apply();
    addEventListener("resize", () => this.#apply(), { signal });
  }

  get isHardToTap() {
    return this.#cellPx < CELL_PX.finger;
  }

  /** The pixels of the board that are visible, across and down. */
  get #extent() {
    return this.#viewport.clientWidth - this.#gutter;
  }

  /** Scrolls to a cell unless it is visible. @param {import("./types.js").Cell} cell */
  reveal({ row, col }) {
    const { scrollLeft, scrollTop } = this.#viewport;
    const [x, y] = [(col + 0.5) * this.#cellPx, (row + 0.5) * this.#cellPx];
    const [left, top] = [x - scrollLeft, y - scrollTop];
    if (Math.min(left, top) < 0 || Math.max(left, top) > this.#extent) this.#centre(x, y);
  }

  /** @param {number} pixels */
  #choose(pixels) {
    this.#chosenCellPx = Math.min(pixels, CELL_PX.max);
    this.#apply();
  }

  /** Resizes the cells, and keeps the middle of the view in place. At first that is the centre. */
  #apply() {
    const viewport = this.#viewport;
    const middle = (/** @type {number} */ scroll) =>
      this.#cellPx ? (scroll + this.#extent / 2) / this.#cellPx : this.#size / 2;
    const col = middle(viewport.scrollLeft);
    const row = middle(viewport.scrollTop);
    const availableWidth =
      viewport.getBoundingClientRect().width - 2 * viewport.clientLeft - this.#gutter;
    const fit = availableWidth / this.#size;
    this.#cellPx = Math.max(
      fit,
      this.#chosenCellPx ?? (fit < CELL_PX.minReadable ? CELL_PX.comfortable : 0),
    );
    viewport.style.setProperty("--cell", `${this.#cellPx}px`);
    viewport.classList.toggle("whole", this.#cellPx === fit);
    viewport.classList.toggle("small", this.#cellPx < CELL_PX.small);
    viewport.classList.toggle("tiny", this.#cellPx < CELL_PX.tiny);
    this.#centre(col * this.#cellPx, row * this.#cellPx);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #centre(x, y) {
    this.#viewport.scrollTo(x - this.#extent / 2, y - this.#extent / 2);
  }
}
