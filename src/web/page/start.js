// Creates a game and opens it.

import { report } from "./dom.js";
import { address } from "./link.js";

let starting = false;

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Settings} settings
 * @param {number[]} seats Those played on this device.
 */
export async function start(api, settings, seats) {
  if (starting) return;
  starting = true;
  // An id chosen here makes the call safe to repeat. randomUUID is missing on plain HTTP.
  const bytes = crypto.getRandomValues(new Uint8Array(10));
  const gameId = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    await api.call("CreateGame", { ...settings, gameId });
    location.assign(address({ gameId, seats }));
  } catch (error) {
    report(error);
  } finally {
    starting = false;
  }
}
