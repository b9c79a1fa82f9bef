// Creates a game and opens it.

import { showError } from "./errors.js";
import { urlOf } from "./link.js";

/** @typedef {import("./types.js").Settings} Settings */

/** As long as an invitation lasts, so that nobody opens one to find the game lost. */
export const FIRST_MOVE_TIMEOUT = "86400s";

let starting = false;

/**
 * @param {import("./api.js").Api} api
 * @param {Settings} settings
 * @param {number[]} seats Those played on this device.
 * @param {string} gameId Chosen here, which makes the call safe to repeat.
 */
export async function startGame(api, settings, seats, gameId = randomId()) {
  if (starting) return;
  starting = true;
  try {
    await api.call("CreateGame", { ...settings, gameId });
    location.assign(urlOf({ gameId, seats }));
  } catch (error) {
    showError(error);
  } finally {
    starting = false;
  }
}

/**
 * Without the labels, so that a game for fun is not counted in a tournament.
 * @param {Settings} game
 * @returns {Settings}
 */
export function settingsOf(game) {
  const { size, winLength, exactLength, players, firstPlayer, moveTimeout, timeControl } = game;
  return { size, winLength, exactLength, players, firstPlayer, moveTimeout, timeControl };
}

/** `crypto.randomUUID` is missing on plain HTTP. */
function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(10));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
