// The form that starts a round from pasted pairings. It shows what it understood as they are typed.

import { rememberChoices } from "./choices.js";
import { addClockFields, chosenClock, duration, showClockFields } from "./clock_fields.js";
import { byId, fromTemplate, makeElement, setText, showView } from "./dom.js";
import { showError } from "./errors.js";
import { isCounted, MAX_TOURNAMENT_GAMES } from "./labels.js";
import { urlOf } from "./link.js";
import { normalizeName } from "./pairing_line.js";
import { parsePairings } from "./pairings.js";
import {
  attemptsAt,
  conflictOf,
  createGames,
  gameOf,
  namesOf,
  suggestRound,
} from "./round_games.js";
import { RULES_BY_GAME } from "./start.js";
import { isolateBidi } from "./words.js";

/** @typedef {import("./pairings.js").LineNote} LineNote */

const STORAGE_KEY = "tictactoe-round-choices";

/**
 * @param {import("./api.js").Api} api
 * @param {string} tournament Empty for the one that was typed last.
 */
export async function showNewRound(api, tournament) {
  // Any call asks for the API key, which is better done before the form is filled in.
  await api.listGames({}, 1);
  showView(fromTemplate("new-round"));
  document.title = "Start a round · tictactoe";
  await new RoundForm(api, tournament).listGames();
}

class RoundForm {
  #api;
  #form = /** @type {HTMLFormElement} */ (byId("round-form"));
  /** The games that the tournament has so far. @type {import("./types.js").Game[]} */
  #games = [];
  #isRoundEdited = false;
  #isSending = false;

  /**
   * @param {import("./api.js").Api} api
   * @param {string} tournament
   */
  constructor(api, tournament) {
    this.#api = api;
    const form = this.#form;
    addClockFields();
    form.clock.value = "10+10 rapid";
    rememberChoices(form, STORAGE_KEY, ["round", "pairings"]);
    if (tournament) form.tournament.value = tournament;
    form.oninput = ({ target }) => {
      if (target === form.round) this.#isRoundEdited = true;
      if (target === form.tournament) this.listGames().catch(showError);
      this.#draw();
    };
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (this.#isSending) return;
      this.#isSending = true;
      await this.#start().catch(showError);
      this.#isSending = false;
    };
    this.#draw();
  }

  async listGames() {
    const tournament = this.#tournament;
    const filter = { labels: { tournament } };
    const { games } = tournament
      ? await this.#api.listGames(filter, MAX_TOURNAMENT_GAMES)
      : { games: [] };
    if (tournament !== this.#tournament) return;
    this.#games = games;
    this.#draw();
  }

  get #tournament() {
    return normalizeName(this.#form.tournament.value);
  }

  get #isGomoku() {
    return this.#form.game.value !== "classic";
  }

  /** What the form would create, and the lines that keep it from doing so. */
  #plan() {
    const form = this.#form;
    const { pairings, skipped, unclear } = parsePairings(form.pairings.value, this.#isGomoku);
    // While it is being sent, the round stays the one that the button named.
    if (!this.#isRoundEdited && !this.#isSending)
      form.round.value = suggestRound(pairings, this.#games);
    const clock = chosenClock(form);
    const firstMove = duration(form.turnUp.valueAsNumber * 60);
    const timeControl = clock && { ...clock, firstMove, forfeitNoShows: true };
    const labels = { tournament: this.#tournament, round: String(form.round.valueAsNumber || 1) };
    const rules = { ...RULES_BY_GAME[form.game.value], timeControl };
    const games = pairings.map((pairing) => gameOf(pairing, { ...labels, rules }));
    const conflicts = games.flatMap((game, index) => {
      const message = conflictOf(game, this.#games);
      return message ? [{ line: pairings[index].line, message }] : [];
    });
    return { labels, games, skipped, problems: [...unclear, ...conflicts] };
  }

  #draw() {
    const form = this.#form;
    const { labels, games, skipped, problems } = this.#plan();
    showClockFields(form);
    form.turnUp.disabled = !form.clock.value;
    byId("turn-up-field").hidden = !form.clock.value;
    byId("turn-up-hint").hidden = !form.clock.value;
    setText("first-player", this.#isGomoku ? "Black, moves first" : "X, moves first");
    setText("second-player", this.#isGomoku ? "White" : "O");
    const otherRounds = this.#games.filter((game) => game.labels?.round !== labels.round);
    const knownNames = new Set(otherRounds.flatMap(namesOf));
    const rows = games.map((game) => this.#boardRow(game, knownNames));
    byId("understood").hidden = !games.length;
    byId("understood-boards").replaceChildren(...rows);
    byId("skipped").replaceChildren(...skipped.map(noteItem));
    byId("unclear").replaceChildren(...problems.map(noteItem));
    setText("so-far", this.#describeTournament());
    setText("start-round", `Start round ${labels.round}`);
    byId("start-round").ariaDisabled = String(problems.length > 0 || !games.length);
  }

  /** Reveals a typo in the tournament's name, which would begin new standings. */
  #describeTournament() {
    if (!this.#tournament) return "";
    const count = this.#games.filter(isCounted).length;
    if (!count) return "This starts a new tournament.";
    return `This tournament has ${count} ${count === 1 ? "game" : "games"} so far.`;
  }

  /**
   * @param {import("./round_games.js").NewGame} game
   * @param {Set<string>} knownNames
   */
  #boardRow(game, knownNames) {
    const attempts = attemptsAt(game, this.#games);
    const state = attempts.some(isCounted) ? "Started" : "Replay";
    const board = makeElement("td", "", game.labels.board, attempts.length ? badge(state) : "");
    const names = namesOf(game).map((name) => nameCell(name, knownNames));
    if (game.labels.bye) names.push(makeElement("td", "quiet", "A bye, which counts as a win"));
    return makeElement("tr", "", board, ...names);
  }

  async #start() {
    await this.listGames();
    const { labels, games, problems } = this.#plan();
    if (problems.length) throw new Error(`Line ${problems[0].line} needs a look first.`);
    if (!games.length) throw new Error("Paste the pairings first.");
    await createGames(this.#api, games, this.#games);
    location.assign(urlOf({ labels, isSheet: true }));
  }
}

/**
 * Marks a new name, since another spelling would get a row of its own in the standings.
 * @param {string} name
 * @param {Set<string>} knownNames Those of the other rounds.
 */
function nameCell(name, knownNames) {
  const isNew = knownNames.size > 0 && !knownNames.has(name);
  return makeElement("td", "", isolateBidi(name), isNew ? badge("New name") : "");
}

/** @param {string} text */
function badge(text) {
  return makeElement("span", "badge", text);
}

/** @param {LineNote} note */
function noteItem({ line, message }) {
  return makeElement("li", "", `Line ${line}: ${message}`);
}
