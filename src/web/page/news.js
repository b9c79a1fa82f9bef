// The messages beside the board: draw offers, resignations, timeouts and the arbiter's rulings.

import { byId, makeElement } from "./dom.js";
import { describeEvent, nameOf } from "./words.js";

/** @typedef {import("./types.js").GameContext} GameContext */

/** The line of news, which lasts until the next move. @param {GameContext} context */
export function newsOf({ game, latest }) {
  if (isRuling(latest)) return describeEvent(game, latest);
  const names = (latest.drawOffers ?? []).map((seat) => nameOf(game, seat));
  if (names.length) return `${names.join(" and ")} offered a draw.`;
  return latest.resigned || latest.timedOut ? describeEvent(game, latest) : "";
}

/** Lists the rulings, newest first. @param {GameContext} context */
export function showRulings({ game, events }) {
  const rulings = events.filter(isRuling).reverse();
  byId("rulings").hidden = !rulings.length;
  const rows = rulings.map((event) => makeElement("li", "", describeEvent(game, event)));
  byId("ruling-list").replaceChildren(...rows);
}

/** An abort counts if it has a name. @param {import("./types.js").GameEvent} event */
function isRuling({ ruled, declared, by }) {
  return Boolean(ruled ?? declared ?? by);
}
