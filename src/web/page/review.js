// After a game of two: the moves that threw a result away.

import { byId, make, setText } from "./dom.js";
import { isOpening, openingOf, standingMoves } from "./past.js";
import { settingsOf, start } from "./start.js";
import { nameOf, placeOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Cell} Cell */
/** @typedef {import("./types.js").Scene} Scene */
/** What best play leads to, for one player. Unset while unproven. @typedef {number | undefined} Worth */

/**
 * @typedef {object} Slip
 * @property {number} move Its number, from 1.
 * @property {number} player
 * @property {string} effect
 * @property {number} before The version just before it.
 * @property {number} after
 * @property {Cell} [better]
 */

/** Proofs get harder towards the start, so after this many failures the rest is left. */
const MOST_UNPROVEN = 4;
const [LOSS, DRAW, WIN] = [-1, 0, 1];
/** @type {Record<string, Worth>} */
const WORTH = { VERDICT_WIN: WIN, VERDICT_DRAW: DRAW, VERDICT_LOSS: LOSS };
const RESULTS = { [LOSS]: "a loss", [DRAW]: "a draw", [WIN]: "a win" };

/**
 * @param {Api} api
 * @param {Scene} scene
 * @param {(version: number, better?: Cell) => void} show Called for the earliest, and on a click.
 */
export async function review(api, scene, show) {
  byId("verdicts").hidden = false;
  const findings = byId("findings");
  const positions = [scene.events[0], ...standingMoves(scene.events)];
  /** Of the move that is looked at, for whoever made it. @type {Worth} */
  let outcome;
  let unproven = 0;
  for (let move = positions.length; move > 0 && unproven < MOST_UNPROVEN; move--) {
    const { version, nextPlayer: player, winner } = positions[move - 1];
    if (!player) {
      outcome = winner ? WIN : DRAW;
      continue;
    }
    setText("review-state", `Searching move ${move}…`);
    /** @type {import("./types.js").Suggestion} */
    const { cell, verdict = "" } = await api.call("SuggestMove", {
      gameId: scene.game.gameId,
      version,
    });
    // A move that wins proves the position before it, even if the search did not find that move.
    const worth = outcome === WIN ? WIN : WORTH[verdict];
    const effect = effectOf(worth, outcome);
    if (effect) {
      const { version: after, moved } = positions[move];
      const better = cell.row === moved?.row && cell.col === moved?.col ? undefined : cell;
      findings.prepend(
        finding(api, scene, { move, player, effect, before: version, after, better }, show),
      );
    }
    unproven = worth === undefined ? unproven + 1 : 0;
    outcome = worth === undefined ? undefined : -worth;
  }
  const notes = [
    !findings.children.length && "No move is proven to be a mistake.",
    unproven > 0 && "The start of the game is too open to prove.",
  ];
  setText("review-state", notes.filter(Boolean).join(" "));
  findings.querySelector("button")?.click();
}

/**
 * @param {Worth} before
 * @param {Worth} after
 */
function effectOf(before, after) {
  if (before === undefined) return after === LOSS ? "went from an open game to a proven loss" : "";
  return after !== undefined && after < before
    ? `turned ${RESULTS[before]} into ${RESULTS[after]}`
    : "";
}

/**
 * @param {Api} api
 * @param {Scene} scene
 * @param {Slip} slip
 * @param {(version: number, better?: Cell) => void} show
 */
function finding(api, { game, events }, { move, player, effect, before, after, better }, show) {
  const advice = make("span", "quiet", better ? `The search prefers ${placeOf(better)}.` : "");
  const look = make(
    "button",
    "finding",
    `Move ${move}: ${nameOf(game, player)} ${effect}.`,
    advice,
  );
  look.onclick = () => show(after, better);

  const earlier = events.slice(0, before);
  const players = game.players.map(({ symbol, userId, bot }, index) =>
    index + 1 === player
      ? { symbol, userId: bot ? "" : userId }
      : { symbol, bot: "BOT_LEVEL_HARD" },
  );
  const untimed = { ...settingsOf(game), timeControl: undefined, moveTimeout: undefined };
  const retry = make("button", "", "Try it again against the computer");
  retry.hidden = !isOpening(earlier);
  retry.onclick = () => start(api, { ...untimed, players, opening: openingOf(earlier) }, [player]);
  return make("div", "controls", look, retry);
}
