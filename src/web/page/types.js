// The messages of game.proto in JSON. Only `winner`, `row` and `col` are sent when they are 0.

/** @typedef {{symbol?: string, userId?: string, bot?: string}} Player */
/** @typedef {{row: number, col: number}} Cell */

/**
 * @typedef {object} TimeControl
 * @property {string} [initial]
 * @property {string} [increment]
 * @property {string} [perMove]
 * @property {string} [firstMove]
 * @property {boolean} [forfeitNoShows]
 */

/**
 * @typedef {object} Settings
 * @property {number} size
 * @property {number} winLength
 * @property {Player[]} players
 * @property {number} [firstPlayer]
 * @property {string} [moveTimeout]
 * @property {TimeControl} [timeControl]
 * @property {boolean} [exactLength]
 * @property {Cell[]} [opening]
 * @property {Record<string, string>} [labels]
 */

/**
 * A game's state, which each of its events carries too.
 * @typedef {object} GameState
 * @property {string} gameId
 * @property {number} version
 * @property {string} status
 * @property {number} [winner]
 * @property {number} [nextPlayer]
 * @property {string} [endReason]
 * @property {string} [moveDeadline]
 * @property {string[]} [timeLeft]
 * @property {boolean} [paused]
 * @property {number[]} [drawOffers]
 * @property {number[]} [awaitedPlayers]
 */

/**
 * What a game has beside its settings and its state.
 * @typedef {object} GameDetails
 * @property {string} createTime
 * @property {number[]} [cells]
 * @property {number[]} [eliminatedPlayers]
 * @property {Cell[]} [winningLine]
 * @property {number} [openingLength]
 */

/** @typedef {Settings & GameState & GameDetails} Game */
/** @typedef {{cell: Cell, verdict?: string, version: number}} Suggestion */

/**
 * @typedef {object} Ruling
 * @property {object} [pause]
 * @property {object} [resume]
 * @property {{player: number, time: string}} [addTime]
 * @property {{moves: number}} [takeBack]
 * @property {{player: number}} [revokeTokens]
 * @property {{winner?: number, annul?: boolean}} [overrule]
 * @property {{player: number}} [warn]
 * @property {string} [note]
 */

/**
 * What happened in an event. At most one property is set beside `time` and `by`.
 * @typedef {object} EventDetails
 * @property {string} time
 * @property {string} [by]
 * @property {Cell & {player: number}} [moved]
 * @property {{player: number}} [resigned]
 * @property {{player: number}} [timedOut]
 * @property {object} [aborted]
 * @property {{note?: string}} [declared]
 * @property {{ruling: Ruling, cleared?: Cell[]}} [ruled]
 * @property {{player: number}} [drawOffered]
 * @property {object} [deleted]
 */

/** @typedef {GameState & EventDetails} GameEvent */

/**
 * A game as it is now, and this device's part in it.
 * @typedef {object} GameContext
 * @property {Game} game
 * @property {GameEvent[]} events
 * @property {GameEvent} latest
 * @property {number[]} seats The seats played on this device.
 */

export {};
