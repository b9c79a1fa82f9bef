// What a game's events add up to.

/** @typedef {import("./types.js").GameEvent} GameEvent */

const LONGEST_OPENING = 1000;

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

/** An opening is moves alone, in turn order. @param {GameEvent[]} events */
export function isOpening(events) {
  return !eliminated(events).length && movesOf(events).length <= LONGEST_OPENING;
}

/** The first moves, as the opening of another game.
 * @param {GameEvent[]} events
 * @param {number} [count]
 */
export function openingOf(events, count) {
  return movesOf(events)
    .slice(0, count)
    .map(({ row, col }) => ({ row, col }));
}
