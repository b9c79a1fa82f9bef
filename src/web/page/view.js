// A game on the screen. All of it is read from the game's events, so the page knows no rules.

import { Arbiter } from "./arbiter.js";
import { Board } from "./board.js";
import { activeSeats, showDraw, showResign } from "./concessions.js";
import { connectionNotice, watchHealth } from "./connection.js";
import { byId, makeElement, setText } from "./dom.js";
import { showError } from "./errors.js";
import { Timeline } from "./history.js";
import { roundsOf } from "./labels.js";
import { labelsOfToken, urlOf } from "./link.js";
import { newsOf, showRulings } from "./news.js";
import { canBeOpening, eliminatedSeats, movesOf, openingOf } from "./past.js";
import {
  CLOCK_TICK_INTERVAL_MS,
  describeTimeToTurnUp,
  showClocks,
  showPlayers,
} from "./players.js";
import { Rematch } from "./rematch.js";
import { review } from "./review.js";
import { may } from "./roles.js";
import { humanSeats } from "./seats.js";
import { awaitedGuests, showInvitation, showLinks } from "./share.js";
import { settingsOf, startGame } from "./start.js";
import {
  describeCell,
  describeEvent,
  describeRole,
  describeRound,
  describeRules,
  describeStatus,
  friendName,
} from "./words.js";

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
  /** A move that was sent, but is not yet confirmed. @type {import("./board.js").Move | undefined} */
  #pending;
  #redrawTimer = 0;

  /**
   * @param {Api} api
   * @param {Game} game
   * @param {number[]} seats The seats played on this device.
   */
  constructor(api, game, seats) {
    this.#api = api;
    this.#game = game;
    this.#seats = seats;
    setText("status", "Loading…");
    setText("rules", `${describeRole(game, seats)} · ${describeRules(game)}`);
    for (const labels of roundsOf(game, labelsOfToken(api.token))) {
      const link = Object.assign(makeElement("a", "", describeRound(labels)), {
        href: urlOf({ labels, token: api.token }),
      });
      byId("rounds").append(link);
    }
    this.#board = new Board(game, (cell) => this.#play(cell), api.signal);
    this.#timeline = new Timeline(() => this.#draw(), api.signal);
    this.#rematch = new Rematch(api);
    byId("branch").onclick = () => this.#branch();
    byId("hint").onclick = () => this.#hint().catch(showError);
    byId("review").onclick = () => this.#review().catch(showError);
    if (may(api, "arbitrate")) this.#arbiter = new Arbiter(api, game, seats.length > 0);
    this.#showLinks();
    watchHealth(() => Boolean(this.#latest.moveDeadline), api.signal);
    const ticker = setInterval(() => this.#tick(), CLOCK_TICK_INTERVAL_MS);
    api.signal.addEventListener("abort", () => {
      clearInterval(ticker);
      clearTimeout(this.#redrawTimer);
    });
  }

  /** @param {GameEvent} event */
  add(event) {
    this.#timeline.add(event);
    if (event.moved) this.#pending = undefined;
    if (event.ruled?.ruling.revokeTokens && this.#isLoaded) this.#showLinks();
    this.#drawSoon();
  }

  /**
   * Takes from a game what events lack: the winning line, and a deadline that an outage has moved.
   * @param {Game} game
   */
  update(game) {
    const event = this.#timeline.events[game.version - 1];
    if (event) event.moveDeadline = game.moveDeadline;
    if (game.version !== this.#game.version) this.#drawSoon();
    this.#game = game;
  }

  #showLinks() {
    if (may(this.#api, "host")) showLinks(this.#api, this.#game, this.#seats).catch(showError);
  }

  /** Draws after the events that have come, so that a long game is not drawn move by move. */
  #drawSoon() {
    clearTimeout(this.#redrawTimer);
    this.#redrawTimer = setTimeout(() => this.#draw());
  }

  /** Whether all events up to the game's version have come. */
  get #isLoaded() {
    return this.#timeline.events.length >= this.#game.version;
  }

  /** @returns {import("./types.js").GameState} */
  get #latest() {
    return this.#isLoaded ? this.#timeline.events[this.#timeline.events.length - 1] : this.#game;
  }

  /** The seat that this device may move for now, or 0. */
  get #mover() {
    const { nextPlayer = 0, paused } = this.#latest;
    const ready = this.#isLoaded && this.#timeline.atLatest && !this.#pending && !paused;
    return ready && this.#seats.includes(nextPlayer) ? nextPlayer : 0;
  }

  /** Valid only once the game is loaded. @returns {import("./types.js").GameContext} */
  get #context() {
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
      // With the version, a retry after a lost reply cannot be played twice.
      const expectedVersion = this.#latest.version;
      await this.#api.call("Move", { gameId: this.#game.gameId, ...move, expectedVersion });
    } catch (error) {
      if (this.#pending === move) this.#pending = undefined;
      this.#draw();
      showError(error);
    }
  }

  async #hint() {
    this.#advice = await this.#api.call("SuggestMove", { gameId: this.#game.gameId });
    this.#draw();
  }

  #review() {
    const finished = review(this.#api, this.#context, (move, cell) => {
      this.#timeline.go(move);
      this.#advice = cell && { version: this.#timeline.version, cell };
      this.#draw();
    });
    this.#draw();
    return finished;
  }

  /** Starts a new game from the position that is shown. */
  #branch() {
    const opening = openingOf(this.#timeline.events.slice(0, this.#timeline.version));
    const seats = this.#seats.length ? this.#seats : humanSeats(this.#game);
    startGame(this.#api, { ...settingsOf(this.#game), opening }, seats);
  }

  #tick() {
    const { events, version, atLatest } = this.#timeline;
    if (!this.#isLoaded) return;
    showClocks(byId("players"), events[version - 1], atLatest);
    setText("turn-up", describeTimeToTurnUp(this.#game, this.#latest, this.#seats));
    const notice = this.#latest.nextPlayer && connectionNotice(this.#game);
    const { tapped } = this.#board;
    const prompt = tapped && `Tap ${describeCell(this.#game, tapped)} again to play it.`;
    setText("news", notice || prompt || this.#rematch.news || newsOf(this.#context));
  }

  #draw() {
    if (!this.#isLoaded || this.#api.signal.aborted) return;
    const context = this.#context;
    const { game, seats } = context;
    const { atLatest, version } = this.#timeline;
    const events = context.events.slice(0, version);
    const shown = events[version - 1];
    const advised = this.#advice?.version === version ? [this.#advice.cell] : [];
    const status = this.#status();
    document.title = `${status} · tictactoe`;
    setText("status", status);
    setText("event", describeEvent(game, shown));
    setText("spoken", `${describeEvent(game, shown)} ${status}`);
    setText(
      "advice",
      advised.length && context.latest.nextPlayer ? `Try ${describeCell(game, advised[0])}.` : "",
    );
    showPlayers(byId("players"), game, shown, seats, eliminatedSeats(events));
    showResign(this.#api, context);
    showDraw(this.#api, context);
    showRulings(context);
    showInvitation(context);
    this.#showAnalysisButtons(events);
    this.#rematch.show(context);
    this.#arbiter?.show(context.latest);
    this.#timeline.show();
    this.#tick();
    this.#board.show({
      moves: movesOf(events),
      pending: atLatest ? this.#pending : undefined,
      line: atLatest ? (game.winningLine ?? []) : [],
      advised,
      numbered: !atLatest || !context.latest.nextPlayer,
      inPlay: atLatest && activeSeats(context).length > 0,
      playable: this.#mover > 0,
    });
  }

  #status() {
    if (!this.#timeline.atLatest) return "Looking back";
    const { game, latest, seats } = this.#context;
    const { nextPlayer = 0, paused } = latest;
    const isAwaited = !paused && awaitedGuests(this.#context).includes(nextPlayer);
    return isAwaited
      ? `Waiting for ${friendName(game, nextPlayer)}`
      : describeStatus(game, latest, seats);
  }

  /**
   * Offers a hint, a review or a branch, if the credential can search and start games.
   * @param {GameEvent[]} events The events up to the one that is shown.
   */
  #showAnalysisButtons(events) {
    if (!may(this.#api, "host")) return;
    const isOver = !this.#latest.nextPlayer;
    const isReviewable = isOver && this.#game.players.length === 2;
    byId("hint").hidden = !this.#mover || humanSeats(this.#game).length > 1;
    byId("review").hidden = !isReviewable || !byId("verdicts").hidden;
    byId("branch").hidden = this.#timeline.atLatest || !canBeOpening(events);
  }
}
