// The review of a finished game of two players, which finds the moves that worsened a result.

import { byId, makeElement, setText } from "./dom.js";
import { canBeOpening, openingOf, remainingMoves } from "./past.js";
import { settingsOf, startGame } from "./start.js";
import { describeCell, nameOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Cell} Cell */
/** @typedef {import("./types.js").GameContext} GameContext */

/**
 * What best play leads to for one player: LOSS, DRAW or WIN. Unset if the search proved nothing.
 * @typedef {number | undefined} Score
 */

/**
 * A move that worsened its player's score.
 * @typedef {object} Mistake
 * @property {number} move Its number, from 1.
 * @property {number} player
 * @property {string} effect What it did to the score, in words.
 * @property {number} before The version just before it.
 * @property {Cell} [better] The move that the search prefers.
 */

/** Proofs get harder towards the start, so the review stops after this many failures. */
const MAX_UNPROVEN_IN_A_ROW = 4;
const [LOSS, DRAW, WIN] = [-1, 0, 1];
/** @type {Record<string, Score>} */
const SCORE_BY_VERDICT = { VERDICT_WIN: WIN, VERDICT_DRAW: DRAW, VERDICT_LOSS: LOSS };
const RESULTS = { [LOSS]: "a loss", [DRAW]: "a draw", [WIN]: "a win" };

/**
 * Searches each position from the end of the game backwards, and lists the mistakes.
 * @param {Api} api
 * @param {GameContext} context
 * @param {(move: number, better?: Cell) => void} show Shows a mistake on the board.
 */
export async function review(api, context, show) {
  byId("verdicts").hidden = false;
  const findings = byId("findings");
  const positions = [context.events[0], ...remainingMoves(context.events)];
  /** The score after the move under review, for whoever made it. @type {Score} */
  let scoreAfter;
  let unproven = 0;
  for (let move = positions.length; move > 0 && unproven < MAX_UNPROVEN_IN_A_ROW; move--) {
    const { version, nextPlayer: player, winner } = positions[move - 1];
    if (!player) {
      scoreAfter = winner ? WIN : DRAW;
      continue;
    }
    setText("review-state", `Searching move ${move}…`);
    /** @type {import("./types.js").Suggestion} */
    const { cell, verdict = "" } = await api.call("SuggestMove", {
      gameId: context.game.gameId,
      version,
    });
    // A move that wins proves the position before it, even if the search did not find that move.
    const score = scoreAfter === WIN ? WIN : SCORE_BY_VERDICT[verdict];
    const effect = describeEffect(score, scoreAfter);
    if (effect) {
      const { moved } = positions[move];
      const better = cell.row === moved?.row && cell.col === moved?.col ? undefined : cell;
      findings.prepend(
        mistakeRow(api, context, { move, player, effect, before: version, better }, show),
      );
    }
    unproven = score === undefined ? unproven + 1 : 0;
    scoreAfter = score === undefined ? undefined : -score;
  }
  const notes = [
    !findings.children.length && "No move is proven to be a mistake.",
    unproven > 0 && "The start of the game is too open to prove.",
  ];
  setText("review-state", notes.filter(Boolean).join(" "));
  findings.querySelector("button")?.click();
}

/**
 * @param {Score} before
 * @param {Score} after
 */
function describeEffect(before, after) {
  if (before === undefined) return after === LOSS ? "went from an open game to a proven loss" : "";
  return after !== undefined && after < before
    ? `turned ${RESULTS[before]} into ${RESULTS[after]}`
    : "";
}

/**
 * @param {Api} api
 * @param {GameContext} context
 * @param {Mistake} mistake
 * @param {(move: number, better?: Cell) => void} show
 */
function mistakeRow(api, { game, events }, { move, player, effect, before, better }, show) {
  const advice = makeElement(
    "span",
    "quiet",
    better ? `The search prefers ${describeCell(game, better)}.` : "",
  );
  const showButton = makeElement(
    "button",
    "finding",
    `Move ${move}: ${nameOf(game, player)} ${effect}.`,
    advice,
  );
  showButton.onclick = () => show(move, better);

  const earlier = events.slice(0, before);
  const players = game.players.map(({ symbol, userId, bot }, index) =>
    index + 1 === player
      ? { symbol, userId: bot ? "" : userId }
      : { symbol, bot: "BOT_LEVEL_HARD" },
  );
  const untimed = { ...settingsOf(game), timeControl: undefined, moveTimeout: undefined };
  const retry = makeElement("button", "", "Try it again against the computer");
  retry.hidden = !canBeOpening(earlier);
  retry.onclick = () =>
    startGame(api, { ...untimed, players, opening: openingOf(earlier) }, [player]);
  return makeElement("div", "controls", showButton, retry);
}
