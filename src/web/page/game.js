// Opens one game, and follows it through lost connections and restarts, with no gap and no repeat.

import { Refusal } from "./api.js";
import { fromTemplate, showView } from "./dom.js";
import { humansOf, remember } from "./seats.js";
import { rest, stream } from "./streams.js";
import { GameView } from "./view.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

const POLL_MS = 300;
/** A finished game has no stream, but its result can be overruled. */
const FINISHED_POLL_MS = 2000;

/**
 * Goes on until the view is left.
 * @param {Api} api
 * @param {import("./link.js").GameLink} link
 */
export async function showGame(api, { gameId, seats, token }) {
  let game = await api.getGame(gameId);
  const mine = humansOf(game).filter((seat) => seats.includes(seat));
  if (!token) remember(gameId, mine);
  showView(fromTemplate("game"));
  const view = new GameView(api, game, mine);
  let afterVersion = 0;

  /** @param {{game?: Game, event?: GameEvent}} message */
  function take({ game, event }) {
    if (game) view.update(game);
    if (!event) return;
    if (event.deleted) throw new Refusal({ message: "it was deleted", reason: "GAME_NOT_FOUND" });
    afterVersion = event.version;
    view.add(event);
  }

  for (;;) {
    while (afterVersion < game.version) {
      /** @type {{events: GameEvent[]}} */
      const { events } = await api.call("ListEvents", { gameId, afterVersion });
      for (const event of events) take({ event });
    }
    view.update(game);
    const rested = rest(game.nextPlayer ? POLL_MS : FINISHED_POLL_MS);
    if (game.nextPlayer) await stream(api, "WatchGame", { gameId, afterVersion }, take);
    await rested;
    game = await api.getGame(gameId);
  }
}
