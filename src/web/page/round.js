// A round: every game that has certain labels, and the standings, shown live over one stream.

import { ignoreMissingGame } from "./api.js";
import { connectionNotice, isDisconnected, watchHealth } from "./connection.js";
import { byId, fromTemplate, setText, showView } from "./dom.js";
import { showError } from "./errors.js";
import { hasLabels, NATURAL_ORDER, tournamentOf } from "./labels.js";
import { labelsOfToken, urlOf } from "./link.js";
import { CLOCK_TICK_INTERVAL_MS } from "./players.js";
import { may } from "./roles.js";
import { linkRow, roundLink } from "./share.js";
import { Standings } from "./standings.js";
import { followStream, waitForNextPoll } from "./streams.js";
import { Tile } from "./tile.js";
import { describeRound } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

const POLL_INTERVAL_MS = 1000;
const PAGE_SIZE = 200;

/**
 * Shows a round, and keeps it up to date until the view is left.
 * @param {Api} api
 * @param {Record<string, string>} labels
 */
export async function showRound(api, labels) {
  showView(fromTemplate("round"));
  setText("status", describeRound(labels));
  document.title = `${describeRound(labels)} · tictactoe`;
  // The standings count the whole tournament, or as much of it as a token may read.
  const counted = { ...tournamentOf(labels), ...labelsOfToken(api.token) };
  const round = new Round(api, labels, new Standings(api, counted));
  await round.list();
  byId("new-game").hidden = !may(api, "host");
  if (may(api, "host")) await offerHostControls(api, labels);
  for (;;) {
    let isFirst = true;
    const pollDue = waitForNextPoll(POLL_INTERVAL_MS);
    // The stream starts from now, so the games are listed again once it is open.
    const request = { labels: counted, fromNow: true };
    await followStream(api, "WatchEvents", request, async ({ events = [] }) => {
      if (isFirst) await round.list();
      isFirst = false;
      for (const event of events) await round.applyEvent(event);
    });
    await pollDue;
    await round.list();
  }
}

/**
 * @param {Api} api
 * @param {Record<string, string>} labels
 */
async function offerHostControls(api, labels) {
  const { tournament } = labels;
  byId("to-sheet").setAttribute("href", urlOf({ labels, isSheet: true }));
  byId("next-round").setAttribute("href", urlOf({ newRoundOf: tournament ?? "" }));
  byId("next-round").hidden = !tournament;
  byId("host-controls").hidden = false;
  const title = tournament ? "Link to watch this tournament" : "Link to watch all of these games";
  byId("links").append(linkRow(title, await roundLink(api, labels)));
}

class Round {
  #api;
  #labels;
  #standings;
  /** Each game's tile, by the game's id. @type {Map<string, Tile>} */
  #tiles = new Map();
  #maxGames = PAGE_SIZE;
  /** When the games were last listed, if ever. @type {number | undefined} */
  #listedAt;
  #wasDisconnected = false;

  /**
   * @param {Api} api
   * @param {Record<string, string>} labels
   * @param {Standings} standings
   */
  constructor(api, labels, standings) {
    this.#api = api;
    this.#labels = labels;
    this.#standings = standings;
    byId("more").onclick = () => {
      this.#maxGames += PAGE_SIZE;
      this.list().catch(showError);
    };
    watchHealth(() => this.#all.some(({ game }) => game.moveDeadline), api.signal);
    const ticker = setInterval(() => this.#tick(), CLOCK_TICK_INTERVAL_MS);
    api.signal.addEventListener("abort", () => clearInterval(ticker));
  }

  /** Lists the games, and makes the tiles match them. */
  async list() {
    const unlisted = new Set(this.#tiles.keys());
    const filter = { labels: this.#labels, withBoards: true };
    const { games, hasMore } = await this.#api.listGames(filter, this.#maxGames);
    for (const game of games) {
      this.#put(game);
      unlisted.delete(game.gameId);
    }
    for (const gameId of unlisted) this.#remove(gameId);
    byId("more").hidden = !hasMore;
    await this.#standings.list();
    this.#listedAt = Date.now();
    this.#tick();
  }

  /** @param {GameEvent} event */
  async applyEvent(event) {
    const { gameId, version, nextPlayer } = event;
    if (event.deleted) {
      this.#standings.remove(gameId);
      return this.#remove(gameId);
    }
    const known = this.#standings.get(gameId);
    // Of a game in another round, only the result matters.
    if (known && !hasLabels(known, this.#labels) && nextPlayer) return;
    const tile = this.#tiles.get(gameId);
    if (tile && version <= tile.game.version) return;
    // An event has neither the board of a new game nor the line of a won one.
    if (tile && version === tile.game.version + 1 && nextPlayer) return tile.apply(event);
    const game = await this.#api.getGame(gameId).catch(ignoreMissingGame);
    if (!game) return;
    this.#standings.put(game);
    if (hasLabels(game, this.#labels))
      this.#put(game, game.version === version ? event : undefined);
  }

  get #all() {
    return [...this.#tiles.values()];
  }

  /**
   * @param {Game} game
   * @param {GameEvent} [event]
   */
  #put(game, event) {
    const tile = this.#tiles.get(game.gameId);
    if (tile) tile.update(game, event);
    else this.#tiles.set(game.gameId, new Tile(game, this.#labels, this.#api.token));
  }

  /** @param {string} gameId */
  #remove(gameId) {
    this.#tiles.get(gameId)?.element.remove();
    this.#tiles.delete(gameId);
  }

  #tick() {
    if (!this.#listedAt) return;
    const tiles = this.#all.sort((one, other) => NATURAL_ORDER.compare(one.title, other.title));
    const running = tiles.filter(({ game }) => game.nextPlayer);
    const finished = tiles.filter(({ game }) => !game.nextPlayer);
    const boards = byId("boards");
    [...running, ...finished].forEach((tile, index) => {
      tile.tick();
      const inPlace = boards.children[index];
      if (inPlace !== tile.element) boards.insertBefore(tile.element, inPlace ?? null);
    });
    this.#standings.draw();
    const notice = running.length && connectionNotice(running[0].game);
    const counts = `${running.length} in progress, ${finished.length} finished`;
    setText("news", notice || (tiles.length ? counts : "No game has begun yet."));

    // The stream does not tell when an outage moves a deadline, so the games are listed again.
    const isOverdue =
      Date.now() - this.#listedAt > POLL_INTERVAL_MS && running.some((tile) => tile.isOverdue);
    const isStale = !isDisconnected() && (this.#wasDisconnected || isOverdue);
    this.#wasDisconnected = isDisconnected();
    if (!isStale) return;
    this.#listedAt = Date.now();
    this.list().catch(showError);
  }
}
