// Whether the server answers, and what time it is there.

import { setText } from "./dom.js";

const HEALTH_INTERVAL_MS = 2000;

/**
 * How the last request went. With no answer, the fault may be in this device's network.
 * @typedef {"works" | "server failed" | "no answer"} Outcome
 */

/** @type {{calls: Outcome, health: Outcome}} */
const outcomes = { calls: "works", health: "works" };
let serverFailedSince = 0;
/** How far the server's clock is ahead of this device's. */
let skewMs = 0;

export function isLocal() {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
}

export function isDisconnected() {
  return Object.values(outcomes).some((outcome) => outcome !== "works");
}

/** The server's time for the players' clocks. It stops while the server is known to have failed. */
export function serverTime() {
  return (hasServerFailed() ? serverFailedSince : Date.now()) + skewMs;
}

/**
 * Says what a failed connection means for a game in progress. Empty while connected.
 * @param {import("./types.js").Settings} game
 */
export function connectionNotice(game) {
  if (!isDisconnected()) return "";
  const cause = hasServerFailed() ? "The server is away." : "No connection to the server.";
  if (!game.timeControl && !game.moveTimeout) return `${cause} No move is lost.`;
  if (hasServerFailed()) return `${cause} The clocks stand still, and this time is not charged.`;
  return `${cause} The clock runs on. If the server itself is down, it gives the time back.`;
}

/**
 * @param {"calls" | "health"} source
 * @param {Outcome} outcome
 */
export function noteOutcome(source, outcome) {
  if (!hasServerFailed()) serverFailedSince = Date.now();
  outcomes[source] = outcome;
  setText("connection", isDisconnected() ? "Reconnecting…" : "");
}

/**
 * Corrects the clock by a response's Date header. That names a whole second, so the local clock is
 * trusted as far as it falls within that second.
 * @param {Response} response
 */
export function noteDate(response) {
  const earliest = Date.parse(response.headers.get("date") ?? "") - Date.now();
  if (!Number.isNaN(earliest)) skewMs = Math.min(Math.max(0, earliest), earliest + 1000);
}

/**
 * Polls the server's health. A frozen server or a lost database leaves streams open, so nothing
 * else would show them in time.
 * @param {() => boolean} isNeeded
 * @param {AbortSignal} signal
 */
export async function watchHealth(isNeeded, signal) {
  while (!signal.aborted) {
    const outcome = isNeeded() && !document.hidden ? await checkHealth() : "works";
    noteOutcome("health", signal.aborted ? "works" : outcome);
    await new Promise((resolve) =>
      setTimeout(resolve, outcome === "works" ? HEALTH_INTERVAL_MS : HEALTH_INTERVAL_MS / 4),
    );
  }
  noteOutcome("health", "works");
}

/** @returns {Promise<Outcome>} */
async function checkHealth() {
  try {
    const { status } = await fetch("healthz", { signal: AbortSignal.timeout(HEALTH_INTERVAL_MS) });
    // A proxy may not pass this route on, so only a 5xx counts as a failure.
    return status < 500 ? "works" : "server failed";
  } catch {
    return "no answer";
  }
}

function hasServerFailed() {
  const all = Object.values(outcomes);
  return all.includes("server failed") && !all.includes("no answer");
}
