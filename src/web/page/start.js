// Creates a game and opens it.

import { showError } from "./errors.js";
import { randomId } from "./ids.js";
import { urlOf } from "./link.js";
import { rememberHosted } from "./seats.js";

/** @typedef {import("./types.js").Settings} Settings */

/** The first move may take as long as an invitation lasts, so nobody opens one to a lost game. */
export const FIRST_MOVE_TIMEOUT = "86400s";

/** The games that the forms offer by name. @type {Record<string, Omit<Settings, "players">>} */
export const RULES_BY_GAME = {
  classic: { size: 3, winLength: 3 },
  gomoku: { size: 15, winLength: 5, exactLength: true },
  freestyle: { size: 15, winLength: 5 },
};

let starting = false;

/**
 * @param {import("./api.js").Api} api
 * @param {Settings} settings
 * @param {number[]} seats The seats played on this device.
 * @param {string} gameId Chosen here, which makes the call safe to repeat.
 */
export async function startGame(api, settings, seats, gameId = randomId()) {
  if (starting) return;
  starting = true;
  try {
    await api.call("CreateGame", { ...settings, gameId });
    if (!seats.length) rememberHosted(gameId);
    location.assign(urlOf({ gameId, seats }));
  } catch (error) {
    showError(error);
  } finally {
    starting = false;
  }
}

/**
 * A game's settings for a new game. The labels are left out, or it would count in a tournament.
 * @param {Settings} game
 * @returns {Settings}
 */
export function settingsOf(game) {
  const { size, winLength, exactLength, players, firstPlayer, moveTimeout, timeControl } = game;
  return { size, winLength, exactLength, players, firstPlayer, moveTimeout, timeControl };
}
