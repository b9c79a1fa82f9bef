// One game. All that it shows is read from the game's events, so the page knows no rules.

import { Board } from "./board.js";
import { byId, fromTemplate, report, setText, showView } from "./dom.js";
import { follow } from "./follow.js";
import { Timeline } from "./history.js";
import { showClock, showPlayers } from "./players.js";
import { showLinks } from "./share.js";
import { start } from "./start.js";
import { rulesOf, statusOf, storyOf, symbolOf } from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */

const CLOCK_TICK_MS = 200;

/**
 * Resolves when the game is over.
 * @param {Api} api
 * @param {import("./link.js").Link} link
 */
export async function showGame(api, { gameId, seats, token }) {
  /** @returns {Promise<{game: Game}>} */
  const getGame = () => api.call("GetGame", { gameId });
  const { game } = await getGame();
  const isHuman = (/** @type {number} */ seat) =>
    game.players[seat - 1] && !game.players[seat - 1].bot;
  showView(fromTemplate("game"));
  const view = new GameView(api, game, seats.filter(isHuman));
  if (!token) showLinks(api, game, seats).catch(report);

  let deleted = false;
  await follow(api, gameId, (event) => {
    if (event.deleted) deleted = true;
    else view.add(event);
  });
  if (deleted) throw new Error("it was deleted");
  // Events do not carry the winning line.
  view.finish(game.nextPlayer ? (await getGame()).game : game);
}

class GameView {
  #api;
  #game;
  #seats;
  #board;
  #timeline = new Timeline(() => this.#draw());
  /** @type {import("./board.js").Move | undefined} */
  #pending;
  #frame = 0;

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
    const { size, winLength, players, firstPlayer, moveTimeout } = game;
    byId("again").onclick = () =>
      start(api, { size, winLength, players, firstPlayer, moveTimeout }, seats);
    byId("resign").onclick = () => this.#resign();
    const ticker = setInterval(() => showClock(this.#latest.moveDeadline), CLOCK_TICK_MS);
    api.signal.addEventListener("abort", () => {
      clearInterval(ticker);
      cancelAnimationFrame(this.#frame);
    });
  }

  /** @param {GameEvent} event */
  add(event) {
    this.#timeline.events.push(event);
    this.#pending = undefined;
    // Once a frame, so that a long game's past is not drawn move by move.
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  /** @param {Game} game */
  finish(game) {
    this.#game = game;
    this.#draw();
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
    const { nextPlayer = 0 } = this.#latest;
    const ready = this.#loaded && this.#timeline.atLatest && !this.#pending;
    return ready && this.#seats.includes(nextPlayer) ? nextPlayer : 0;
  }

  /** Of the seats here that still play, the one on turn or else the first. */
  get #resigner() {
    const { nextPlayer } = this.#latest;
    if (!nextPlayer) return undefined;
    const out = eliminated(this.#timeline.events);
    const playing = this.#seats.filter((seat) => !out.includes(seat));
    return playing.includes(nextPlayer) ? nextPlayer : playing.at(0);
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

  #resign() {
    const player = this.#resigner;
    if (player && confirm(`Resign as ${symbolOf(this.#game, player)}?`)) {
      this.#api.call("Resign", { gameId: this.#game.gameId, player }).catch(report);
    }
  }

  #draw() {
    if (!this.#loaded || this.#api.signal.aborted) return;
    const [game, timeline, seats] = [this.#game, this.#timeline, this.#seats];
    const { atLatest } = timeline;
    const events = timeline.events.slice(0, timeline.version);
    const shown = events[events.length - 1];
    const status = atLatest ? statusOf(game, shown, seats) : "Looking back";
    document.title = `${status} · tictactoe`;
    setText("status", status);
    setText("event", storyOf(game, shown));
    setText("spoken", `${storyOf(game, shown)} ${status}`);
    byId("resign").hidden = !this.#resigner;
    byId("again").hidden = Boolean(this.#latest.nextPlayer || this.#api.token || !seats.length);
    timeline.show();
    showPlayers(game, shown, seats, eliminated(events));
    showClock(this.#latest.moveDeadline);
    this.#board.show({
      moves: events.flatMap(({ moved }) => moved ?? []),
      pending: atLatest ? this.#pending : undefined,
      line: atLatest ? (game.winningLine ?? []) : [],
      playable: this.#mover > 0,
    });
  }
}

/** @param {GameEvent[]} events */
function eliminated(events) {
  return events.flatMap(({ resigned, timedOut }) => (resigned ?? timedOut)?.player ?? []);
}
