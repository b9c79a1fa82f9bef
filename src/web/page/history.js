// A game's events, and the controls that step through its moves.

import { byId, field, setText } from "./dom.js";
import { remainingMoves } from "./past.js";

export class Timeline {
  /** @type {import("./types.js").GameEvent[]} */
  events = [];
  /** The number of the move being viewed. Unset while following the game. @type {number | undefined} */
  #pinnedMove;
  #onStep;

  /**
   * @param {() => void} onStep
   * @param {AbortSignal} signal
   */
  constructor(onStep, signal) {
    this.#onStep = onStep;
    byId("back").onclick = () => this.go(this.#move - 1);
    byId("forward").onclick = () => this.go(this.#move + 1);
    byId("latest").onclick = () => this.go(this.#moveCount);
    field("timeline").oninput = () => this.go(field("timeline").valueAsNumber);
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
  }

  /** @param {import("./types.js").GameEvent} event The game's next event. */
  add(event) {
    this.events.push(event);
    // A take-back can remove the move that is being viewed.
    if (!this.atLatest && this.#move >= this.#moveCount) this.#pinnedMove = undefined;
  }

  /** Shows the game after a number of moves. @param {number} move */
  go(move) {
    const wanted = Math.max(move, 0);
    this.#pinnedMove = wanted < this.#moveCount ? wanted : undefined;
    this.#onStep();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isHandledElsewhere = event.defaultPrevented || event.target instanceof HTMLInputElement;
    if (!step || isHandledElsewhere || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.go(this.#move + step);
  }

  get #moveCount() {
    return remainingMoves(this.events).length;
  }

  get #move() {
    return this.#pinnedMove ?? this.#moveCount;
  }

  /** The version being viewed. */
  get version() {
    if (this.atLatest) return this.events.length;
    return this.#move ? remainingMoves(this.events)[this.#move - 1].version : 1;
  }

  get atLatest() {
    return this.#pinnedMove === undefined;
  }

  show() {
    const moves = this.#moveCount;
    field("timeline").max = String(moves);
    field("timeline").valueAsNumber = this.#move;
    setText("step", `Move ${this.#move} of ${moves}`);
    // Not `disabled`, which would drop the keyboard's focus at either end.
    byId("back").setAttribute("aria-disabled", String(this.#move === 0));
    byId("forward").setAttribute("aria-disabled", String(this.atLatest));
    byId("latest").setAttribute("aria-disabled", String(this.atLatest));
  }
}
