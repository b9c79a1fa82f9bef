// A game's events, and the controls that step through them.

import { byId, field, setText } from "./dom.js";

export class Timeline {
  /** @type {import("./types.js").GameEvent[]} */
  events = [];
  /** The version being viewed. Unset while following the game. @type {number | undefined} */
  #pinnedVersion;
  #onStep;

  /**
   * @param {() => void} onStep
   * @param {AbortSignal} signal
   */
  constructor(onStep, signal) {
    this.#onStep = onStep;
    byId("back").onclick = () => this.go(this.version - 1);
    byId("forward").onclick = () => this.go(this.version + 1);
    byId("latest").onclick = () => this.go(this.events.length);
    field("timeline").oninput = () => this.go(field("timeline").valueAsNumber);
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
  }

  /** Shows the game as it was at a version. @param {number} version */
  go(version) {
    this.#pinnedVersion = version < this.events.length ? Math.max(version, 1) : undefined;
    this.#onStep();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const isHandledElsewhere = event.defaultPrevented || event.target instanceof HTMLInputElement;
    if (!step || isHandledElsewhere || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.go(this.version + step);
  }

  get version() {
    return this.#pinnedVersion ?? this.events.length;
  }

  get atLatest() {
    return this.version === this.events.length;
  }

  show() {
    field("timeline").max = String(this.events.length);
    field("timeline").valueAsNumber = this.version;
    setText("step", `${this.version - 1} of ${this.events.length - 1}`);
    // Not `disabled`, which would drop the keyboard's focus at either end.
    byId("back").setAttribute("aria-disabled", String(this.version === 1));
    byId("forward").setAttribute("aria-disabled", String(this.atLatest));
    byId("latest").setAttribute("aria-disabled", String(this.atLatest));
  }
}
