// Opens one game and follows it to its end.

import { fromTemplate, report, showView } from "./dom.js";
import { follow } from "./follow.js";
import { remember } from "./seats.js";
import { showLinks } from "./share.js";
import { GameView, humansOf } from "./view.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

/**
 * Resolves when the game is over.
 * @param {Api} api
 * @param {import("./link.js").Link} link
 */
export async function showGame(api, { gameId, seats, token }) {
  /** @type {(version?: number) => Promise<{game: Game}>} */
  const getGame = (version) => api.call("GetGame", { gameId, version });
  const { game } = await getGame();
  const mine = humansOf(game).filter((seat) => seats.includes(seat));
  showView(fromTemplate("game"));
  const view = new GameView(api, game, mine);
  if (!token) {
    remember(gameId, mine);
    showLinks(api, game, view.guests).catch(report);
  }

  let deleted = false;
  let { version } = game;
  const onEvent = (/** @type {GameEvent} */ event) => {
    version = event.version;
    if (event.deleted) deleted = true;
    else view.add(event);
  };
  await follow(api, gameId, onEvent, (retimed) => view.retime(retimed));
  if (deleted) throw new Error("it was deleted");
  // Events do not carry the winning line.
  view.finish(version > game.version ? (await getGame(version)).game : game);
}
