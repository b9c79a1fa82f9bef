// Resigning, and offering or accepting a draw.

import { byId, setText } from "./dom.js";
import { showError } from "./errors.js";
import { eliminatedSeats } from "./past.js";
import { nameOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").GameContext} GameContext */

/**
 * This device's seats that are still in the game, beginning with the one on turn.
 * @param {GameContext} context
 */
export function activeSeats({ events, latest: { nextPlayer }, seats }) {
  if (!nextPlayer) return [];
  const out = eliminatedSeats(events);
  const waiting = seats.filter((seat) => seat !== nextPlayer && !out.includes(seat));
  return seats.includes(nextPlayer) ? [nextPlayer, ...waiting] : waiting;
}

/**
 * @param {Api} api
 * @param {GameContext} context
 */
export function showResign(api, context) {
  const { game } = context;
  const [player] = activeSeats(context);
  byId("resign").hidden = !player;
  byId("resign").onclick = () => {
    if (!confirm(`Resign as ${nameOf(game, player)}?`)) return;
    api.call("Resign", { gameId: game.gameId, player }).catch(showError);
  };
}

/**
 * @param {Api} api
 * @param {GameContext} context
 */
export function showDraw(api, context) {
  const { game, events, latest } = context;
  const { drawOffers = [], version: expectedVersion } = latest;
  const playing = activeSeats(context);
  const player = playing.find((seat) => !drawOffers.includes(seat));
  const out = eliminatedSeats(events);
  const hasBot = game.players.some(({ bot }, index) => bot && !out.includes(index + 1));
  const button = byId("draw");
  button.hidden = hasBot || !playing.length;
  button.ariaDisabled = String(!player);
  button.classList.toggle("primary", Boolean(player && drawOffers.length));
  if (player) setText("draw", drawOffers.length ? "Accept draw" : "Offer draw");
  else setText("draw", "Draw offered");
  button.onclick = () => {
    // With the version, accepting an offer that has lapsed cannot become a new offer.
    const request = { gameId: game.gameId, player, expectedVersion };
    if (player) api.call("OfferDraw", request).catch(showError);
  };
}
