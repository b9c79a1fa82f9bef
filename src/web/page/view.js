// A game on the screen. All of it is read from the game's events, so the page knows no rules.

import { Arbiter } from "./arbiter.js";
import { Board } from "./board.js";
import { showDraw, showResign, stillPlaying } from "./concessions.js";
import { awayNotice, watchHealth } from "./connection.js";
import { byId, setText } from "./dom.js";
import { report } from "./errors.js";
import { Timeline } from "./history.js";
import { newsOf, showRulings } from "./news.js";
import { eliminated, movesOf } from "./past.js";
import { CLOCK_TICK_MS, showClocks, showPlayers } from "./players.js";
import { review } from "./review.js";
import { showLinks } from "./share.js";
import { settingsOf, start, startRematch } from "./start.js";
import { placeOf, rulesOf, statusOf, storyOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

const LONGEST_OPENING = 1000;

export class GameView {
  #api;
  #game;
  #seats;
  #board;
  #timeline;
  #arbiter;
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
    setText("rules", rulesOf(game) + (seats.length ? "" : " · You are watching"));
    this.#board = new Board(game, (cell) => this.#play(cell), api.signal);
    this.#timeline = new Timeline(() => this.#draw(), api.signal);
    byId("again").onclick = () => startRematch(api, game, seats);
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
    if (!this.#api.token) showLinks(this.#api, this.#game, this.#guests).catch(report);
  }

  /** So that a long game's past is not drawn move by move. */
  #drawSoon() {
    clearTimeout(this.#redraw);
    this.#redraw = setTimeout(() => this.#draw());
  }

  /** The seats that people play elsewhere. A watcher has nobody to invite. */
  get #guests() {
    const others = humansOf(this.#game).filter((seat) => !this.#seats.includes(seat));
    return this.#seats.length ? others : [];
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
    const finished = review(this.#api, this.#game, this.#timeline.events, (version, cell) => {
      this.#advice = { version, cell };
      this.#timeline.go(version);
    });
    this.#draw();
    return finished;
  }

  #branch() {
    const moves = movesOf(this.#timeline.events.slice(0, this.#timeline.version));
    const opening = moves.map(({ row, col }) => ({ row, col }));
    const seats = this.#seats.length ? this.#seats : humansOf(this.#game);
    start(this.#api, { ...settingsOf(this.#game), opening }, seats);
  }

  #tick() {
    const { events, version, atLatest } = this.#timeline;
    if (!this.#loaded) return;
    showClocks(byId("players"), this.#game, events[version - 1], atLatest);
    const away = this.#latest.nextPlayer && awayNotice(this.#game);
    setText("news", away || newsOf(this.#scene));
  }

  #draw() {
    if (!this.#loaded || this.#api.signal.aborted) return;
    const [game, timeline, seats] = [this.#game, this.#timeline, this.#seats];
    const { atLatest } = timeline;
    const events = timeline.events.slice(0, timeline.version);
    const shown = events[events.length - 1];
    const status = atLatest ? statusOf(game, shown, seats) : "Looking back";
    const advised = this.#advice?.version === shown.version ? [this.#advice.cell] : [];
    document.title = `${status} · tictactoe`;
    setText("status", status);
    setText("event", storyOf(game, shown));
    setText("spoken", `${storyOf(game, shown)} ${status}`);
    timeline.show();
    showPlayers(byId("players"), game, shown, seats, eliminated(events));
    this.#tick();
    showResign(this.#api, this.#scene);
    showDraw(this.#api, this.#scene);
    showRulings(this.#scene);
    this.#arbiter?.show(this.#latest);
    this.#offer(events, advised.at(0));
    this.#board.show({
      moves: movesOf(events),
      pending: atLatest ? this.#pending : undefined,
      line: atLatest ? (game.winningLine ?? []) : [],
      advised,
      inPlay: atLatest && stillPlaying(this.#scene).length > 0,
      playable: this.#mover > 0,
    });
  }

  /**
   * Shows only what the viewer can do. A token cannot search or start a game.
   * @param {GameEvent[]} events Up to the one that is shown.
   * @param {import("./types.js").Cell | undefined} advised
   */
  #offer(events, advised) {
    const [game, timeline] = [this.#game, this.#timeline];
    const [invited, seated, over] = [this.#api.token, this.#seats.length, !this.#latest.nextPlayer];
    // An opening is moves alone, in turn order.
    const canOpen = !eliminated(events).length && movesOf(events).length <= LONGEST_OPENING;
    const offers = {
      hint: !invited && this.#mover && humansOf(game).length === 1,
      again: !invited && over && seated,
      review: !invited && over && game.players.length === 2 && byId("verdicts").hidden,
      branch: !invited && !timeline.atLatest && canOpen,
    };
    for (const [id, offered] of Object.entries(offers)) byId(id).hidden = !offered;

    const played = movesOf(timeline.events).slice(game.openingLength);
    const awaited = this.#guests.some((seat) => !played.some(({ player }) => player === seat));
    byId("share").classList.toggle("first", Boolean(seated && awaited && !over));
    byId("share").classList.toggle("over", over);
    if (advised && !over) setText("advice", `Try ${placeOf(advised)}.`);
    else setText("advice", invited && seated && over ? "For a rematch, wait for a new link." : "");
  }
}

/** @param {Game} game */
export function humansOf(game) {
  return game.players.flatMap(({ bot }, index) => (bot ? [] : [index + 1]));
}
