// A tournament's standings, and the links to its rounds.

import { byId, makeElement, setText } from "./dom.js";
import { showError } from "./errors.js";
import { isCounted, MAX_TOURNAMENT_GAMES, NATURAL_ORDER } from "./labels.js";
import { urlOf } from "./link.js";
import { downloadResults } from "./results.js";
import { describeRound, isolateBidi } from "./words.js";

/** @typedef {import("./types.js").Game} Game */
/** @typedef {{name: string, points: number, wins: number, draws: number, losses: number}} PlayerScore */

export class Standings {
  #api;
  #labels;
  /** Every game that counts, by its id. @type {Map<string, Game>} */
  #games = new Map();
  #hasTooManyGames = false;
  #isDrawn = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {Record<string, string>} labels Those of the games that count.
   */
  constructor(api, labels) {
    this.#api = api;
    this.#labels = labels;
    setText("standings-scope", describeRound(labels));
    const download = byId("download");
    download.onclick = async () => {
      if (download.ariaDisabled === "true") return;
      download.ariaDisabled = "true";
      await downloadResults(api, labels).catch(showError);
      download.ariaDisabled = "false";
    };
  }

  async list() {
    if (this.#hasTooManyGames) return;
    const unlisted = new Set(this.#games.keys());
    const filter = { labels: this.#labels };
    const { games, hasMore } = await this.#api.listGames(filter, MAX_TOURNAMENT_GAMES);
    for (const game of games) {
      this.put(game);
      unlisted.delete(game.gameId);
    }
    for (const gameId of unlisted) this.remove(gameId);
    this.#hasTooManyGames = hasMore;
    if (hasMore) this.#isDrawn = false;
  }

  /** A game as of its last change of result. @param {string} gameId */
  get(gameId) {
    return this.#games.get(gameId);
  }

  /** @param {Game} game */
  put(game) {
    const known = this.#games.get(game.gameId);
    if (known && known.version >= game.version) return;
    this.#games.set(game.gameId, { ...game, cells: undefined });
    if (known?.status !== game.status || known.winner !== game.winner) this.#isDrawn = false;
  }

  /** @param {string} gameId */
  remove(gameId) {
    if (this.#games.delete(gameId)) this.#isDrawn = false;
  }

  draw() {
    if (this.#isDrawn) return;
    this.#isDrawn = true;
    const games = [...this.#games.values()];
    const scores = this.#hasTooManyGames ? [] : scoresOf(games);
    byId("scores").replaceChildren(...scores.map((score) => scoreRow(score, scores)));
    byId("score-table").hidden = !scores.length;
    byId("standings").hidden = !games.length;
    byId("download").hidden = this.#hasTooManyGames;
    byId("too-many-games").hidden = !this.#hasTooManyGames;
    this.#drawRoundLinks(games);
  }

  /** @param {Game[]} games */
  #drawRoundLinks(games) {
    const rounds = new Set(games.flatMap(({ labels }) => labels?.round ?? []));
    const links = [...rounds].sort(NATURAL_ORDER.compare).map((round) => {
      const link = makeElement("a", "button", describeRound({ round }));
      link.href = urlOf({ labels: { ...this.#labels, round }, token: this.#api.token });
      return link;
    });
    byId("round-links").replaceChildren(...(links.length > 1 ? links : []));
  }
}

/**
 * Each named player's score, the best first. A win is a point, and a draw half a point.
 * @param {Game[]} games
 */
function scoresOf(games) {
  /** @type {Map<string, PlayerScore>} */
  const scores = new Map();
  // An aborted game counts for nobody, so a name that was mistyped in it is gone too.
  for (const { players, status, winner } of games.filter(isCounted)) {
    players.forEach(({ userId: name }, index) => {
      if (!name) return;
      const score = scores.get(name) ?? { name, points: 0, wins: 0, draws: 0, losses: 0 };
      if (status === "GAME_STATUS_DRAW") score.draws++;
      else if (winner === index + 1) score.wins++;
      else if (winner) score.losses++;
      score.points = score.wins + score.draws / 2;
      scores.set(name, score);
    });
  }
  return [...scores.values()].sort(
    (one, other) => other.points - one.points || NATURAL_ORDER.compare(one.name, other.name),
  );
}

/**
 * Players with equal points share a place.
 * @param {PlayerScore} score
 * @param {PlayerScore[]} scores
 */
function scoreRow({ name, points, wins, draws, losses }, scores) {
  const place = scores.findIndex((other) => other.points === points) + 1;
  const cells = [place, isolateBidi(name), points, wins, draws, losses];
  return makeElement("tr", "", ...cells.map((cell) => makeElement("td", "", String(cell))));
}
