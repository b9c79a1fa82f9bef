// What everyone should know beyond the board: offers, and the arbiter's rulings.

import { byId, make } from "./dom.js";
import { nameOf, storyOf } from "./words.js";

/** @typedef {import("./types.js").Scene} Scene */

/** One line, which lasts until the next move. @param {Scene} scene */
export function newsOf({ game, latest }) {
  if (latest.ruled || latest.declared) return storyOf(game, latest);
  const names = (latest.drawOffers ?? []).map((seat) => nameOf(game, seat));
  if (names.length) return `${names.join(" and ")} offered a draw.`;
  return latest.resigned || latest.timedOut ? storyOf(game, latest) : "";
}

/** Newest first. @param {Scene} scene */
export function showRulings({ game, events }) {
  const rulings = events.filter(({ ruled, declared }) => ruled ?? declared).reverse();
  byId("rulings").hidden = !rulings.length;
  const rows = rulings.map((event) => make("li", "", storyOf(game, event)));
  byId("ruling-list").replaceChildren(...rows);
}
