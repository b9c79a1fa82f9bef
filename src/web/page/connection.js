// Whether the server answers, and what time it is there.

import { setText } from "./dom.js";

const HEALTH_MS = 2000;

/** @type {Set<"calls" | "health">} */
const failing = new Set();
let awaySince = 0;
let skewMs = 0;

export function isLocal() {
  return /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
}

export function isAway() {
  return failing.size > 0;
}

/**
 * The server's time, as a game's clocks count it.
 * @param {import("./types.js").Settings} game
 */
export function clockTime(game) {
  return (isAway() && isExcused(game) ? awaySince : Date.now()) + skewMs;
}

/**
 * What the server's absence means for a game in progress.
 * @param {import("./types.js").Settings} game
 */
export function awayNotice(game) {
  if (!isAway()) return "";
  const cause = isOffline() ? "You are offline." : "The server is away.";
  if (isExcused(game)) return `${cause} The clocks stand still, and this time is not charged.`;
  const isTimed = game.timeControl || game.moveTimeout;
  return `${cause} ${isTimed ? "The time for this move runs on." : "No move is lost."}`;
}

/**
 * @param {"calls" | "health"} source
 * @param {boolean} hasFailed
 */
export function noteOutcome(source, hasFailed) {
  if (!isAway()) awaySince = Date.now();
  if (hasFailed) failing.add(source);
  else failing.delete(source);
  setText("connection", isAway() ? "Reconnecting…" : "");
}

/** The header names a whole second. The local clock is believed as far as it fits into that.
 * @param {Response} response
 */
export function noteDate(response) {
  const earliest = Date.parse(response.headers.get("date") ?? "") - Date.now();
  if (!Number.isNaN(earliest)) skewMs = Math.min(Math.max(0, earliest), earliest + 1000);
}

/**
 * A frozen server or a lost database leaves streams open, so only this shows them in time.
 * @param {() => boolean} matters
 * @param {AbortSignal} signal
 */
export async function watchHealth(matters, signal) {
  while (!signal.aborted) {
    const hasFailed = matters() && !document.hidden && !(await isHealthy());
    noteOutcome("health", hasFailed && !signal.aborted);
    await new Promise((wake) => setTimeout(wake, hasFailed ? HEALTH_MS / 4 : HEALTH_MS));
  }
  noteOutcome("health", false);
}

async function isHealthy() {
  try {
    const { status } = await fetch("healthz", { signal: AbortSignal.timeout(HEALTH_MS) });
    // A proxy may keep this route to itself.
    return status < 500;
  } catch {
    return false;
  }
}

function isOffline() {
  return !navigator.onLine && !isLocal();
}

/** @param {import("./types.js").Settings} game */
function isExcused(game) {
  return Boolean(game.timeControl) && !isOffline();
}
