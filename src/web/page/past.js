// What a game's events add up to.

/** @typedef {import("./types.js").GameEvent} GameEvent */

/**
 * The events of the moves that were not taken back.
 * @param {GameEvent[]} events
 */
export function standingMoves(events) {
  /** @type {GameEvent[]} */
  const standing = [];
  for (const event of events) {
    if (event.moved) standing.push(event);
    standing.length -= event.ruled?.cleared?.length ?? 0;
  }
  return standing;
}

/** @param {GameEvent[]} events */
export function movesOf(events) {
  return standingMoves(events).flatMap(({ moved }) => moved ?? []);
}

/** @param {GameEvent[]} events */
export function eliminated(events) {
  return events.flatMap(({ resigned, timedOut }) => (resigned ?? timedOut)?.player ?? []);
}
