// A game's events, and the controls that step through them.

import { byId, field, setText } from "./dom.js";

export class Timeline {
  /** @type {import("./types.js").GameEvent[]} */
  events = [];
  /** The version that is looked at. Unset while following the game. @type {number | undefined} */
  #held;

  /** @param {() => void} onStep */
  constructor(onStep) {
    const go = (/** @type {number} */ version) => {
      this.#held = version < this.events.length ? Math.max(version, 1) : undefined;
      onStep();
    };
    byId("back").onclick = () => go(this.version - 1);
    byId("forward").onclick = () => go(this.version + 1);
    byId("latest").onclick = () => go(this.events.length);
    field("timeline").oninput = () => go(field("timeline").valueAsNumber);
  }

  get version() {
    return this.#held ?? this.events.length;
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
