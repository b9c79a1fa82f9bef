// What is derived from a game's events: its moves, and who is out.

/** @typedef {import("./types.js").GameEvent} GameEvent */

const MAX_OPENING_MOVES = 1000;

/**
 * The events of the moves that were not taken back.
 * @param {GameEvent[]} events
 */
export function remainingMoves(events) {
  /** @type {GameEvent[]} */
  const remaining = [];
  for (const event of events) {
    if (event.moved) remaining.push(event);
    remaining.length -= event.ruled?.cleared?.length ?? 0;
  }
  return remaining;
}

/** @param {GameEvent[]} events */
export function movesOf(events) {
  return remainingMoves(events).flatMap(({ moved }) => moved ?? []);
}

/** @param {GameEvent[]} events */
export function eliminatedSeats(events) {
  return events.flatMap(({ resigned, timedOut }) => (resigned ?? timedOut)?.player ?? []);
}

/**
 * Whether these events can be another game's opening, which is only moves, in turn order.
 * @param {GameEvent[]} events
 */
export function canBeOpening(events) {
  return !eliminatedSeats(events).length && movesOf(events).length <= MAX_OPENING_MOVES;
}

/**
 * The first moves, as the opening of another game.
 * @param {GameEvent[]} events
 * @param {number} [count]
 */
export function openingOf(events, count) {
  return movesOf(events)
    .slice(0, count)
    .map(({ row, col }) => ({ row, col }));
}
