// After a game of two: the moves at which the result of best play changed.

import { byId, make, setText } from "./dom.js";
import { standingMoves } from "./past.js";
import { nameOf, placeOf } from "./words.js";

/** @typedef {import("./types.js").Cell} Cell */
/** @typedef {import("./types.js").GameEvent} GameEvent */

/** Proofs get harder towards the start, so after this many failures the rest is left. */
const MOST_UNPROVEN = 4;
/** @type {Record<string, number | undefined>} */
const WORTH = { VERDICT_WIN: 1, VERDICT_DRAW: 0, VERDICT_LOSS: -1 };
const RESULTS = ["a loss", "a draw", "a win"];

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Game} game
 * @param {GameEvent[]} events
 * @param {(version: number, better: Cell) => void} show Called for the earliest, and on a click.
 */
export async function review(api, game, events, show) {
  byId("verdicts").hidden = false;
  const findings = byId("findings");
  /** What the next position is worth to the player on turn there. */
  let next;
  let unproven = 0;
  const positions = [events[0], ...standingMoves(events)];
  for (let move = positions.length; move > 0; move--) {
    const { version, nextPlayer, winner } = positions[move - 1];
    if (!nextPlayer) {
      next = winner ? -1 : 0;
      continue;
    }
    if (unproven === MOST_UNPROVEN) break;
    setText("review-state", `Searching move ${move}…`);
    /** @type {import("./types.js").Suggestion} */
    const { cell, verdict = "" } = await api.call("SuggestMove", { gameId: game.gameId, version });
    const worth = WORTH[verdict];
    if (worth !== undefined && next !== undefined && -next < worth) {
      const change = `${RESULTS[worth + 1]} into ${RESULTS[1 - next]}`;
      const text = `Move ${move}: ${nameOf(game, nextPlayer)} turned ${change}.`;
      const finding = make("button", "", text, make("span", "quiet", `Best: ${placeOf(cell)}`));
      finding.onclick = () => show(positions[move].version, cell);
      findings.prepend(finding);
    }
    unproven = worth === undefined ? unproven + 1 : 0;
    next = worth;
  }
  const notes = [
    !findings.children.length && "No move changed a proven result.",
    unproven > 0 && "The start of the game is too open to prove.",
  ];
  setText("review-state", notes.filter(Boolean).join(" "));
  findings.querySelector("button")?.click();
}
