// The labels by which games form rounds, and rounds a tournament: `tournament`, `round` and `board`.

/** @typedef {Record<string, string>} Labels */

/** The most boards of a round that the page starts or prints. */
export const MAX_BOARDS = 200;
/** The most games that the page reads for the standings. */
export const MAX_TOURNAMENT_GAMES = 5000;

/** Orders text so that "Board 2" comes before "Board 10". */
export const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

/**
 * @param {import("./types.js").Game} game
 * @param {Labels} labels
 */
export function hasLabels(game, labels) {
  return Object.entries(labels).every(([key, value]) => game.labels?.[key] === value);
}

/** The labels of a round's whole tournament. A round that is in none stands alone.
 * @param {Labels} labels
 * @returns {Labels}
 */
export function tournamentOf(labels) {
  return labels.tournament ? { tournament: labels.tournament } : labels;
}

/**
 * The rounds of a game that can be opened: that of its tournament, or else one for each label.
 * @param {import("./types.js").Game} game
 * @param {Labels | undefined} tokenLabels With a token, the labels that it allows, if any.
 * @returns {Labels[]}
 */
export function roundsOf({ labels = {} }, tokenLabels) {
  if (tokenLabels && !Object.keys(tokenLabels).length) return [];
  const { tournament, round } = labels;
  if (tournament && round) return [{ tournament, round, ...tokenLabels }];
  if (tokenLabels) return [tokenLabels];
  return Object.entries(labels).map(([key, value]) => ({ [key]: value }));
}

/** Whether a game counts in its tournament: it is in progress, or has a result.
 * @param {import("./types.js").Game} game
 */
export function isCounted(game) {
  return game.status !== "GAME_STATUS_ABORTED";
}
