// Playing again. Friends each ask for the same id, so they meet in one game.

import { ifMissing } from "./api.js";
import { byId, setText } from "./dom.js";
import { report } from "./errors.js";
import { openingOf } from "./past.js";
import { guestsOf } from "./seats.js";
import { FIRST_MOVE, settingsOf, start } from "./start.js";
import { nameOf } from "./words.js";

/** @typedef {import("./types.js").Scene} Scene */

const POLL_MS = 1000;

export class Rematch {
  /** Once a friend has asked for it. */
  news = "";
  #api;
  #isLooking = false;

  /** @param {import("./api.js").Api} api */
  constructor(api) {
    this.#api = api;
  }

  /** A token can neither start another game nor see one. @param {Scene} scene */
  show(scene) {
    if (scene.latest.nextPlayer || !scene.seats.length) return;
    if (this.#api.token) return setText("advice", "For a rematch, wait for a new link.");
    byId("again").hidden = false;
    byId("again").onclick = () => this.#start(scene);
    if (guestsOf(scene).length && !this.#isLooking) this.#look(scene).catch(report);
  }

  /** @param {Scene} scene */
  #start(scene) {
    const { game, events, seats } = scene;
    const settings = { ...settingsOf(game), opening: openingOf(events, game.openingLength ?? 0) };
    if (!guestsOf(scene).length) return start(this.#api, settings, seats);
    settings.firstPlayer = ((game.firstPlayer ?? 1) % game.players.length) + 1;
    // Or the friend's clock would run before they have come.
    settings.timeControl &&= { firstMove: FIRST_MOVE, ...settings.timeControl };
    return start(this.#api, settings, seats, idAfter(game));
  }

  /** @param {Scene} scene */
  async #look(scene) {
    this.#isLooking = true;
    let rematch;
    while (!rematch) {
      await new Promise((wake) => setTimeout(wake, POLL_MS));
      if (!document.hidden) rematch = await this.#api.getGame(idAfter(scene.game)).catch(ifMissing);
    }
    if (!rematch.nextPlayer) return setText("again", "See the rematch");
    const [guest, ...others] = guestsOf(scene);
    this.news = `${others.length ? "A friend" : nameOf(scene.game, guest)} wants a rematch.`;
    setText("again", "Join the rematch");
  }
}

/** @param {import("./types.js").Game} game */
function idAfter({ gameId }) {
  return `rematch-${hash(gameId)}`;
}

/** FNV-1a, since `crypto.subtle` is missing on plain HTTP. @param {string} text */
function hash(text) {
  let sum = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(text)) {
    sum = BigInt.asUintN(64, (sum ^ BigInt(byte)) * 0x100000001b3n);
  }
  return sum.toString(16);
}
