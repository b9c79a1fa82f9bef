// The messages of game.proto in JSON, where a field that has its default value is left out.

/** @typedef {{symbol?: string, userId?: string, bot?: string}} Player */
/** @typedef {{row: number, col: number}} Cell */

/**
 * @typedef {object} Settings
 * @property {number} size
 * @property {number} winLength
 * @property {Player[]} players
 * @property {number} [firstPlayer]
 * @property {string} [moveTimeout]
 */

/**
 * What a game and each of its events have in common.
 * @typedef {object} Standing
 * @property {number} version
 * @property {string} status
 * @property {number} [winner]
 * @property {number} [nextPlayer]
 * @property {string} [endReason]
 * @property {string} [moveDeadline]
 */

/** @typedef {Settings & Standing & {gameId: string, createTime: string, winningLine?: Cell[]}} Game */

/**
 * @typedef {object} Happening
 * @property {Cell & {player: number}} [moved]
 * @property {{player: number}} [resigned]
 * @property {{player: number}} [timedOut]
 * @property {object} [aborted]
 * @property {object} [deleted]
 */

/** @typedef {Standing & Happening} GameEvent */

export {};
