// The arbiter's controls, for an `admin` key or an arbiter's link. A server with no key shows them
// to everyone.

import { Refusal } from "./api.js";
import { byId, field, setText } from "./dom.js";
import { showError } from "./errors.js";
import { gameLinkRow } from "./share.js";
import { nameOf } from "./words.js";

/** @typedef {import("./types.js").Ruling} Ruling */

export class Arbiter {
  #api;
  #game;
  /** The game's state as the arbiter sees it. @type {import("./types.js").GameState} */
  #latest;
  #isBusy = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {import("./types.js").Game} game
   * @param {boolean} isSeated
   */
  constructor(api, game, isSeated) {
    this.#api = api;
    this.#game = game;
    this.#latest = game;
    const seats = game.players.map((_, index) => ({
      name: nameOf(game, index + 1),
      value: String(index + 1),
    }));
    byId("subject").append(...seats.map(({ name, value }) => new Option(name, value)));
    byId("result").append(...seats.map(({ name, value }) => new Option(`${name} wins`, value)));
    byId("result").append(new Option("A draw", "0"));
    byId("subject").onchange = () => byId("seat-link").replaceChildren();

    const hasTimeBanks = Boolean(game.timeControl?.initial);
    byId("time-controls").hidden = !hasTimeBanks;
    // Without a key, a seat's link is no secret and cannot be taken away.
    byId("link-controls").hidden = !api.credential;
    byId("seat-controls").hidden = !hasTimeBanks && !api.credential;
    const isOnlyArbiter = Boolean(api.credential) && !isSeated;
    byId("arbiter").toggleAttribute("open", isOnlyArbiter);
    byId("arbiter").classList.toggle("first", isOnlyArbiter);
    byId("arbiter").hidden = false;

    this.#onClick("pause", () =>
      this.#ruleWithRetry(this.#latest.paused ? { resume: {} } : { pause: {} }),
    );
    this.#onClick("take-back", () => this.#takeBack());
    this.#onClick("give-time", () => this.#addTime(1));
    this.#onClick("take-time", () => this.#addTime(-1));
    this.#onClick("show-link", () => this.#showLink());
    this.#onClick("replace-link", () => this.#replaceLink());
    this.#onClick("decide", () => this.#setResult());
    this.#onClick("abort", () => this.#abort());
  }

  /** @param {import("./types.js").GameState} latest */
  show(latest) {
    this.#latest = latest;
    byId("arbiter").classList.toggle("over", !latest.nextPlayer);
    setText("pause", latest.paused ? "Resume" : "Pause");
    setText("decide", latest.nextPlayer ? "End game" : "Overrule");
    setText("abort", latest.nextPlayer ? "Abort game" : "Annul result");
    byId("abort").hidden = latest.status === "GAME_STATUS_ABORTED";
  }

  /**
   * Sets a button's action. One action runs at a time, so that a double click gives one ruling.
   * @param {string} id
   * @param {() => Promise<void>} act
   */
  #onClick(id, act) {
    byId(id).onclick = async ({ detail: clicks }) => {
      if (this.#isBusy || clicks > 1) return;
      this.#isBusy = true;
      await act().catch(showError);
      this.#isBusy = false;
    };
  }

  get #player() {
    return Number(field("subject").value);
  }

  async #takeBack() {
    const count = field("move-count");
    if (count.reportValidity()) await this.#rule({ takeBack: { moves: count.valueAsNumber } });
  }

  /** @param {number} sign */
  async #addTime(sign) {
    if (!field("seconds").reportValidity()) return;
    const time = `${sign * field("seconds").valueAsNumber}s`;
    await this.#ruleWithRetry({ addTime: { player: this.#player, time } });
  }

  async #showLink() {
    byId("seat-link").replaceChildren(await gameLinkRow(this.#api, this.#game, this.#player));
  }

  async #replaceLink() {
    await this.#ruleWithRetry({ revokeTokens: { player: this.#player } });
    await this.#showLink();
  }

  async #setResult() {
    const winner = Number(field("result").value);
    const result = winner ? `a win for ${nameOf(this.#game, winner)}` : "a draw";
    if (!confirm(`Make this game ${result}?`)) return;
    if (!this.#latest.nextPlayer) return this.#rule({ overrule: { winner } });
    const note = field("note").value.trim();
    await this.#api.call("EndGame", { gameId: this.#game.gameId, winner, note });
    field("note").value = "";
  }

  async #abort() {
    if (!confirm("Leave this game with no result?")) return;
    if (!this.#latest.nextPlayer) return this.#rule({ overrule: { annul: true } });
    await this.#api.call("AbortGame", { gameId: this.#game.gameId });
  }

  /**
   * Gives a ruling that holds whatever moves come in between: it is sent again if the game changed.
   * @param {Ruling} ruling
   */
  async #ruleWithRetry(ruling) {
    let { version } = this.#latest;
    for (;;) {
      try {
        return await this.#rule(ruling, version);
      } catch (error) {
        if (!(error instanceof Refusal && error.reason === "VERSION_MISMATCH")) throw error;
      }
      ({ version } = await this.#api.getGame(this.#game.gameId));
    }
  }

  /**
   * Gives a ruling. With the expected version, a retry after a lost reply rules only once.
   * @param {Ruling} action
   */
  async #rule(action, expectedVersion = this.#latest.version) {
    const ruling = { ...action, note: field("note").value.trim() };
    await this.#api.call("Arbitrate", { gameId: this.#game.gameId, ruling, expectedVersion });
    field("note").value = "";
  }
}
