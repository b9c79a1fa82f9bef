// One game of a round: its board, its players with their clocks, and its status.

import { serverTime } from "./connection.js";
import { makeElement } from "./dom.js";
import { urlOf } from "./link.js";
import { eliminatedSeats } from "./past.js";
import { drawPicture } from "./picture.js";
import { describeTimeToTurnUp, showClocks, showPlayers } from "./players.js";
import { rememberedSeats } from "./seats.js";
import { describeBoard, describeEvent, describeStatus } from "./words.js";

/** @typedef {import("./types.js").Game} Game */

/** The server records a timeout well within this, unless an outage has moved the deadline. */
const OVERDUE_DELAY_MS = 2000;

export class Tile {
  element;
  game;
  title;
  #link = makeElement("a", "card");
  #players = makeElement("ol", "players");
  #caption = makeElement("strong", "");
  /** The last event received. @type {import("./types.js").GameEvent | undefined} */
  #event;
  #isDrawn = false;

  /**
   * @param {Game} game
   * @param {Record<string, string>} roundLabels
   * @param {string | undefined} token
   */
  constructor(game, roundLabels, token) {
    const { gameId } = game;
    this.game = game;
    this.title = describeBoard(game, roundLabels);
    this.#link.href = urlOf({ gameId, seats: token ? [] : rememberedSeats(gameId), token });
    this.element = makeElement("li", "", this.#link);
  }

  get isOverdue() {
    return Date.parse(this.game.moveDeadline ?? "") < serverTime() - OVERDUE_DELAY_MS;
  }

  /**
   * @param {Game} game
   * @param {import("./types.js").GameEvent} [event] The event that led to this version, if known.
   */
  update(game, event) {
    if (game.version < this.game.version) return;
    if (game.version > this.game.version) {
      this.#event = event;
      this.#isDrawn = false;
    }
    this.game = game;
  }

  /** @param {import("./types.js").GameEvent} event The game's next event. */
  apply(event) {
    const { size, cells = [], eliminatedPlayers = [] } = this.game;
    const { moved, ruled, version, status, nextPlayer, moveDeadline, timeLeft, paused } = event;
    if (moved) cells[moved.row * size + moved.col] = moved.player;
    for (const { row, col } of ruled?.cleared ?? []) cells[row * size + col] = 0;
    Object.assign(this.game, { version, status, nextPlayer, moveDeadline, timeLeft, paused });
    this.game.awaitedPlayers = event.awaitedPlayers;
    this.game.eliminatedPlayers = [...eliminatedPlayers, ...eliminatedSeats([event])];
    this.#event = event;
    this.#isDrawn = false;
  }

  tick() {
    if (this.#isDrawn && !this.game.moveDeadline) return;
    if (!this.#isDrawn) this.#draw();
    showClocks(this.#players, this.game, true);
    const caption = this.#describe();
    if (this.#caption.textContent !== caption) this.#caption.textContent = caption;
  }

  #describe() {
    const { game } = this;
    if (!game.nextPlayer || game.paused) return describeStatus(game, game, []);
    const moves = game.cells?.filter(Boolean).length ?? 0;
    return describeTimeToTurnUp(game, game, []) || `Move ${moves + 1}`;
  }

  #draw() {
    const { game } = this;
    const event = this.#event;
    const marked = game.winningLine ?? (event?.moved ? [event.moved] : []);
    showPlayers(this.#players, game, game, [], game.eliminatedPlayers ?? []);
    this.#link.replaceChildren(
      makeElement("span", "quiet", this.title),
      drawPicture(game, game.cells ?? [], marked),
      this.#players,
      this.#caption,
      makeElement("span", "quiet", event && !event.moved ? describeEvent(game, event) : ""),
    );
    this.#isDrawn = true;
  }
}
