// Opens one game, and follows it through lost connections and restarts, with no gap and no repeat.

import { Refusal } from "./api.js";
import { byId, fromTemplate, showView } from "./dom.js";
import { may } from "./roles.js";
import { humanSeats, rememberSeats } from "./seats.js";
import { followStream, waitForNextPoll } from "./streams.js";
import { GameView } from "./view.js";
import { byWhom } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

const POLL_INTERVAL_MS = 300;
/** A finished game has no stream, but is polled because its result can be overruled. */
const FINISHED_POLL_INTERVAL_MS = 2000;

/**
 * Shows a game, and keeps it up to date until the view is left.
 * @param {Api} api
 * @param {import("./link.js").GameLink} link
 */
export async function showGame(api, { gameId, seats, token }) {
  let game = await api.getGame(gameId);
  const isMine = (/** @type {number} */ seat) => may(api, "play") && seats.includes(seat);
  const localSeats = humanSeats(game).filter(isMine);
  byId("new-game").hidden = !may(api, "host");
  if (!token) rememberSeats(gameId, localSeats);
  showView(fromTemplate("game"));
  const view = new GameView(api, game, localSeats);
  let afterVersion = 0;

  /** @param {{game?: Game, event?: GameEvent}} message */
  function applyUpdate({ game, event }) {
    if (game) view.update(game);
    if (!event) return;
    if (event.deleted) throw new Refusal({ message: `it was deleted${byWhom(event)}` });
    afterVersion = event.version;
    view.add(event);
  }

  for (;;) {
    for (const event of await api.listEvents(game, afterVersion)) applyUpdate({ event });
    view.update(game);
    const pollDue = waitForNextPoll(game.nextPlayer ? POLL_INTERVAL_MS : FINISHED_POLL_INTERVAL_MS);
    if (game.nextPlayer)
      await followStream(api, "WatchGame", { gameId, afterVersion }, applyUpdate);
    await pollDue;
    game = await api.getGame(gameId);
  }
}
