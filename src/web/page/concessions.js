// Resigning, and offering or accepting a draw.

import { byId, setText } from "./dom.js";
import { report } from "./errors.js";
import { eliminated } from "./past.js";
import { nameOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Scene} Scene */

/** The seats here that still play, beginning with the one on turn. @param {Scene} scene */
export function stillPlaying({ events, latest: { nextPlayer }, seats }) {
  if (!nextPlayer) return [];
  const out = eliminated(events);
  const waiting = seats.filter((seat) => seat !== nextPlayer && !out.includes(seat));
  return seats.includes(nextPlayer) ? [nextPlayer, ...waiting] : waiting;
}

/**
 * @param {Api} api
 * @param {Scene} scene
 */
export function showResign(api, scene) {
  const { game } = scene;
  const [player] = stillPlaying(scene);
  byId("resign").hidden = !player;
  byId("resign").onclick = () => {
    if (!confirm(`Resign as ${nameOf(game, player)}?`)) return;
    api.call("Resign", { gameId: game.gameId, player }).catch(report);
  };
}

/**
 * @param {Api} api
 * @param {Scene} scene
 */
export function showDraw(api, scene) {
  const { game, events, latest } = scene;
  const { drawOffers = [], version: expectedVersion } = latest;
  const playing = stillPlaying(scene);
  const player = playing.find((seat) => !drawOffers.includes(seat));
  const out = eliminated(events);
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
    if (player) api.call("OfferDraw", request).catch(report);
  };
}
