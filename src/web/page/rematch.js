// A rematch. Each player derives the same id from the old game, so they meet in one new game.

import { ignoreMissingGame } from "./api.js";
import { byId, setText } from "./dom.js";
import { showError } from "./errors.js";
import { hashedId } from "./ids.js";
import { openingOf } from "./past.js";
import { may } from "./roles.js";
import { guestSeats } from "./seats.js";
import { FIRST_MOVE_TIMEOUT, settingsOf, startGame } from "./start.js";
import { nameOf } from "./words.js";

/** @typedef {import("./types.js").GameContext} GameContext */

const POLL_INTERVAL_MS = 1000;

export class Rematch {
  /** The message to show once a friend has asked for a rematch. */
  news = "";
  #api;
  #isPolling = false;

  /** @param {import("./api.js").Api} api */
  constructor(api) {
    this.#api = api;
  }

  /**
   * Offers a rematch after the game, if the credential can start one.
   * @param {GameContext} context
   */
  show(context) {
    if (context.latest.nextPlayer || !context.seats.length) return;
    // In a tournament, the next game comes from the next round's pairings.
    if (context.game.labels?.tournament && this.#api.token) return;
    if (!may(this.#api, "host")) return setText("advice", "For a rematch, wait for a new link.");
    byId("again").hidden = false;
    byId("again").onclick = () => this.#start(context);
    if (guestSeats(context).length && !this.#isPolling)
      this.#pollForRematch(context).catch(showError);
  }

  /** @param {GameContext} context */
  #start(context) {
    const { game, events, seats } = context;
    const settings = { ...settingsOf(game), opening: openingOf(events, game.openingLength ?? 0) };
    if (!guestSeats(context).length) return startGame(this.#api, settings, seats);
    settings.firstPlayer = ((game.firstPlayer ?? 1) % game.players.length) + 1;
    // Without this, the friend's clock would run before they have come.
    settings.timeControl &&= { firstMove: FIRST_MOVE_TIMEOUT, ...settings.timeControl };
    return startGame(this.#api, settings, seats, rematchId(game));
  }

  /** @param {GameContext} context */
  async #pollForRematch(context) {
    this.#isPolling = true;
    let rematch;
    while (!rematch) {
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
      if (!document.hidden)
        rematch = await this.#api.getGame(rematchId(context.game)).catch(ignoreMissingGame);
    }
    if (!rematch.nextPlayer) return setText("again", "See the rematch");
    const [guest, ...others] = guestSeats(context);
    this.news = `${others.length ? "A friend" : nameOf(context.game, guest)} wants a rematch.`;
    setText("again", "Join the rematch");
  }
}

/** @param {import("./types.js").Game} game */
function rematchId({ gameId }) {
  return `rematch-${hashedId(gameId)}`;
}
