// The server's games, newest first, a page at a time.

import { byId, field, make } from "./dom.js";
import { report } from "./errors.js";
import { address } from "./link.js";
import { seatsIn } from "./seats.js";
import { isolated, nameOf, rulesOf, statusOf } from "./words.js";

/** @typedef {import("./types.js").Game} Game */

const PAGE_SIZE = 10;
const WHEN = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** @param {import("./api.js").Api} api */
export function setUpList(api) {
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
    list.append(...games.map(row));
    byId("no-games").hidden = list.children.length > 0;
    more.hidden = !nextPageToken;
    more.onclick = () => load(nextPageToken).catch(report);
  }

  filter.onchange = () => {
    more.hidden = true;
    load("").catch(report);
  };
  load("").catch(report);
}

/** @param {Game} game */
function row(game) {
  const names = game.players.map((_, index) => nameOf(game, index + 1));
  const seats = seatsIn(game.gameId);
  const labels = Object.entries(game.labels ?? {}).map(
    ([key, value]) => `${key}=${isolated(value)}`,
  );
  const link = make(
    "a",
    "",
    make("span", "", names.join(names.length === 2 ? " vs " : ", ")),
    make("span", seats.includes(game.nextPlayer ?? 0) ? "due" : "", statusOf(game, game, seats)),
    make("span", "quiet", rulesOf(game)),
    make("span", "quiet when", WHEN.format(new Date(game.createTime))),
    make("span", "quiet tags", [game.gameId, ...labels.sort()].join(" · ")),
  );
  link.href = address({ gameId: game.gameId, seats });
  return make("li", "", link);
}
