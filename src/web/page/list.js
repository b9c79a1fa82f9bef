// The server's games, newest first, a page at a time.

import { byId, field, makeElement } from "./dom.js";
import { showError } from "./errors.js";
import { urlOf } from "./link.js";
import { may } from "./roles.js";
import { rememberedSeats } from "./seats.js";
import { describeRules, describeStatus, isolateBidi, nameOf } from "./words.js";

/** @typedef {import("./types.js").Game} Game */

const PAGE_SIZE = 10;
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/**
 * Shows the first page of games, and lets the user ask for others.
 * @param {import("./api.js").Api} api
 */
export async function showList(api) {
  const [list, more, filter] = [byId("games"), byId("more"), field("filter")];
  let latestRequest = 0;

  /** @param {string} pageToken */
  async function load(pageToken) {
    const request = ++latestRequest;
    /** @type {{games?: Game[], nextPageToken?: string}} */
    const page = await api.call("ListGames", {
      status: filter.value,
      pageSize: PAGE_SIZE,
      pageToken,
    });
    if (request !== latestRequest) return;
    const { games = [], nextPageToken = "" } = page;
    if (!pageToken) list.replaceChildren();
    list.append(...games.map((game) => gameRow(api, game)));
    byId("no-games").hidden = list.children.length > 0;
    more.hidden = !nextPageToken;
    more.onclick = () => load(nextPageToken).catch(showError);
  }

  filter.onchange = () => {
    more.hidden = true;
    load("").catch(showError);
  };
  await load("");
}

/**
 * @param {import("./api.js").Api} api
 * @param {Game} game
 */
function gameRow(api, game) {
  const names = game.players.map((_, index) => nameOf(game, index + 1));
  const seats = may(api, "play") ? rememberedSeats(game.gameId) : [];
  const labels = Object.entries(game.labels ?? {}).map(
    ([key, value]) => `${key}=${isolateBidi(value)}`,
  );
  const link = makeElement(
    "a",
    "",
    makeElement("span", "", names.join(names.length === 2 ? " vs " : ", ")),
    makeElement(
      "span",
      seats.includes(game.nextPlayer ?? 0) ? "due" : "",
      describeStatus(game, game, seats),
    ),
    makeElement("span", "quiet", describeRules(game)),
    makeElement("span", "quiet when", DATE_FORMAT.format(new Date(game.createTime))),
    makeElement("span", "quiet tags", [game.gameId, ...labels.sort()].join(" · ")),
  );
  link.href = urlOf({ gameId: game.gameId, seats });
  return makeElement("li", "", link);
}
