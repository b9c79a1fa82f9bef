// A game on the screen. All of it is read from the game's events, so the page knows no rules.

import { Arbiter } from "./arbiter.js";
import { Board } from "./board.js";
import { showDraw, showResign, stillPlaying } from "./concessions.js";
import { awayNotice, watchHealth } from "./connection.js";
import { byId, make, setText } from "./dom.js";
import { report } from "./errors.js";
import { Timeline } from "./history.js";
import { address } from "./link.js";
import { newsOf, showRulings } from "./news.js";
import { eliminated, isOpening, movesOf, openingOf } from "./past.js";
import { CLOCK_TICK_MS, showClocks, showPlayers } from "./players.js";
import { Rematch } from "./rematch.js";
import { review } from "./review.js";
import { humansOf } from "./seats.js";
import { awaitedGuests, showInvitation, showLinks } from "./share.js";
import { settingsOf, start } from "./start.js";
import { friendOf, partOf, placeOf, roundOf, rulesOf, statusOf, storyOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

export class GameView {
  #api;
  #game;
  #seats;
  #board;
  #timeline;
  #arbiter;
  #rematch;
  /** A hint or a review's better move. @type {{version: number, cell: import("./types.js").Cell} | undefined} */
  #advice;
  /** @type {import("./board.js").Move | undefined} */
  #pending;
  #redraw = 0;

  /**
   * @param {Api} api
   * @param {Game} game
   * @param {number[]} seats Those played on this device.
   */
  constructor(api, game, seats) {
    this.#api = api;
    this.#game = game;
    this.#seats = seats;
    setText("status", "Loading…");
    setText("rules", `${rulesOf(game)} · ${partOf(game, seats)}`);
    for (const [key, value] of Object.entries(api.token ? {} : (game.labels ?? {}))) {
      const labels = { [key]: value };
      const link = Object.assign(make("a", "", roundOf(labels)), { href: address({ labels }) });
      byId("rounds").append(link);
    }
    this.#board = new Board(game, (cell) => this.#play(cell), api.signal);
    this.#timeline = new Timeline(() => this.#draw(), api.signal);
    this.#rematch = new Rematch(api);
    byId("branch").onclick = () => this.#branch();
    byId("hint").onclick = () => this.#hint().catch(report);
    byId("review").onclick = () => this.#review().catch(report);
    if (!api.token) this.#arbiter = new Arbiter(api, game, seats.length > 0);
    this.#showLinks();
    watchHealth(() => Boolean(this.#latest.moveDeadline), api.signal);
    const ticker = setInterval(() => this.#tick(), CLOCK_TICK_MS);
    api.signal.addEventListener("abort", () => {
      clearInterval(ticker);
      clearTimeout(this.#redraw);
    });
  }

  /** @param {GameEvent} event */
  add(event) {
    this.#timeline.events.push(event);
    if (event.moved) this.#pending = undefined;
    if (event.ruled?.ruling.revokeTokens && this.#loaded) this.#showLinks();
    this.#drawSoon();
  }

  /** It has what events lack: the winning line, and a deadline that an outage has moved.
   * @param {Game} game
   */
  update(game) {
    const event = this.#timeline.events[game.version - 1];
    if (event) event.moveDeadline = game.moveDeadline;
    if (game.version !== this.#game.version) this.#drawSoon();
    this.#game = game;
  }

  #showLinks() {
    if (!this.#api.token) showLinks(this.#api, this.#game, this.#seats).catch(report);
  }

  /** So that a long game's past is not drawn move by move. */
  #drawSoon() {
    clearTimeout(this.#redraw);
    this.#redraw = setTimeout(() => this.#draw());
  }

  get #loaded() {
    return this.#timeline.events.length >= this.#game.version;
  }

  /** @returns {import("./types.js").Standing} */
  get #latest() {
    return this.#loaded ? this.#timeline.events[this.#timeline.events.length - 1] : this.#game;
  }

  /** The seat that may move from here now, if any. */
  get #mover() {
    const { nextPlayer = 0, paused } = this.#latest;
    const ready = this.#loaded && this.#timeline.atLatest && !this.#pending && !paused;
    return ready && this.#seats.includes(nextPlayer) ? nextPlayer : 0;
  }

  /** Only once it is loaded. @returns {import("./types.js").Scene} */
  get #scene() {
    const { events } = this.#timeline;
    return { game: this.#game, events, latest: events[events.length - 1], seats: this.#seats };
  }

  /** @param {import("./types.js").Cell} cell */
  async #play(cell) {
    const player = this.#mover;
    if (!player) return;
    const move = { ...cell, player };
    this.#pending = move;
    this.#draw();
    try {
      // With the version, a repeat after a lost reply cannot be played twice.
      const expectedVersion = this.#latest.version;
      await this.#api.call("Move", { gameId: this.#game.gameId, ...move, expectedVersion });
    } catch (error) {
      if (this.#pending === move) this.#pending = undefined;
      this.#draw();
      report(error);
    }
  }

  async #hint() {
    this.#advice = await this.#api.call("SuggestMove", { gameId: this.#game.gameId });
    this.#draw();
  }

  #review() {
    const finished = review(this.#api, this.#scene, (version, cell) => {
      this.#advice = cell && { version, cell };
      this.#timeline.go(version);
    });
    this.#draw();
    return finished;
  }

  #branch() {
    const opening = openingOf(this.#timeline.events.slice(0, this.#timeline.version));
    const seats = this.#seats.length ? this.#seats : humansOf(this.#game);
    start(this.#api, { ...settingsOf(this.#game), opening }, seats);
  }

  #tick() {
    const { events, version, atLatest } = this.#timeline;
    if (!this.#loaded) return;
    showClocks(byId("players"), events[version - 1], atLatest);
    const away = this.#latest.nextPlayer && awayNotice(this.#game);
    const { tapped } = this.#board;
    const prompt = tapped && `Tap ${placeOf(tapped)} again to play it.`;
    setText("news", away || prompt || this.#rematch.news || newsOf(this.#scene));
  }

  #draw() {
    if (!this.#loaded || this.#api.signal.aborted) return;
    const scene = this.#scene;
    const { game, seats } = scene;
    const { atLatest, version } = this.#timeline;
    const events = scene.events.slice(0, version);
    const shown = events[version - 1];
    const advised = this.#advice?.version === version ? [this.#advice.cell] : [];
    const status = this.#status();
    document.title = `${status} · tictactoe`;
    setText("status", status);
    setText("event", storyOf(game, shown));
    setText("spoken", `${storyOf(game, shown)} ${status}`);
    setText(
      "advice",
      advised.length && scene.latest.nextPlayer ? `Try ${placeOf(advised[0])}.` : "",
    );
    showPlayers(byId("players"), game, shown, seats, eliminated(events));
    showResign(this.#api, scene);
    showDraw(this.#api, scene);
    showRulings(scene);
    showInvitation(scene);
    this.#offerStudy(events);
    this.#rematch.show(scene);
    this.#arbiter?.show(scene.latest);
    this.#timeline.show();
    this.#tick();
    this.#board.show({
      moves: movesOf(events),
      pending: atLatest ? this.#pending : undefined,
      line: atLatest ? (game.winningLine ?? []) : [],
      advised,
      inPlay: atLatest && stillPlaying(scene).length > 0,
      playable: this.#mover > 0,
    });
  }

  #status() {
    if (!this.#timeline.atLatest) return "Looking back";
    const { game, latest, seats } = this.#scene;
    const { nextPlayer = 0, paused } = latest;
    const isAwaited = !paused && awaitedGuests(this.#scene).includes(nextPlayer);
    return isAwaited ? `Waiting for ${friendOf(game, nextPlayer)}` : statusOf(game, latest, seats);
  }

  /** A token can neither search nor start a game.
   * @param {GameEvent[]} events Up to the one that is shown.
   */
  #offerStudy(events) {
    if (this.#api.token) return;
    const isOver = !this.#latest.nextPlayer;
    const isReviewable = isOver && this.#game.players.length === 2;
    byId("hint").hidden = !this.#mover || humansOf(this.#game).length > 1;
    byId("review").hidden = !isReviewable || !byId("verdicts").hidden;
    byId("branch").hidden = this.#timeline.atLatest || !isOpening(events);
  }
}
