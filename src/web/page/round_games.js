// Turns pairings into a round's games, and creates those that do not exist yet.

import { Refusal } from "./api.js";
import { hashedId } from "./ids.js";
import { isolateBidi } from "./words.js";

/** @typedef {import("./pairings.js").Pairing} Pairing */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").Settings} Settings */

/**
 * @typedef {object} RoundSettings
 * @property {string} tournament
 * @property {string} round
 * @property {Omit<Settings, "players">} rules
 */

/** @typedef {Settings & {gameId: string, labels: Record<string, string>}} NewGame */

/**
 * The game of a pairing. Its id follows from all its settings, so sending it twice makes one game.
 * A bye is a game too, so that it is in the standings and the results like any win.
 * @param {Pairing} pairing
 * @param {RoundSettings} settings
 * @returns {NewGame}
 */
export function gameOf({ board, names }, { tournament, round, rules }) {
  const labels = { tournament, round, board: String(board) };
  const players = [{ userId: names[0] }, { userId: names[1] }];
  const game =
    names.length === 2
      ? { ...rules, players, labels }
      : { ...rules, players, labels: { ...labels, bye: "yes" }, timeControl: undefined };
  return { ...game, gameId: `r${round}-b${board}-${hashedId(JSON.stringify(game))}` };
}

/**
 * Why a game cannot join its round: its board or one of its players has another game there.
 * @param {NewGame} game
 * @param {Game[]} tournamentGames
 */
export function conflictOf(game, tournamentGames) {
  if (tournamentGames.some(({ gameId }) => gameId === game.gameId)) return undefined;
  const { round, board } = game.labels;
  const other = tournamentGames.find((it) => {
    if (it.labels?.round !== round || it.status === "GAME_STATUS_ABORTED") return false;
    return it.labels.board === board || namesOf(it).some((name) => namesOf(game).includes(name));
  });
  if (!other) return undefined;
  const place = other.labels?.board ? ` on board ${isolateBidi(other.labels.board)}` : "";
  const isSamePairing = namesOf(other).join("\n") === namesOf(game).join("\n");
  const what = isSamePairing
    ? "this game with other settings"
    : namesOf(other).map(isolateBidi).join(" – ");
  return `round ${round} already has ${what}${place}. Choose another round, or abort that game first.`;
}

/**
 * The round that these pairings are for: the one that has at least half of them, or else the next.
 * @param {Pairing[]} pairings
 * @param {Game[]} tournamentGames
 */
export function suggestRound(pairings, tournamentGames) {
  const pasted = new Set(pairings.map(({ names }) => names.join("\n")));
  const roundOf = (/** @type {Game} */ game) => Number.parseInt(game.labels?.round ?? "", 10) || 0;
  const rounds = [...new Set(tournamentGames.map(roundOf))].filter((round) => round > 0);
  const repeated = tournamentGames.filter((game) => pasted.has(namesOf(game).join("\n")));
  const sameRound = rounds.find((round) => {
    const count = repeated.filter((game) => roundOf(game) === round).length;
    return count > 0 && 2 * count >= pairings.length;
  });
  return sameRound ?? Math.max(0, ...rounds) + 1;
}

/** @param {Settings} game */
export function namesOf({ players }) {
  return players.flatMap(({ userId }) => userId || []);
}

/**
 * @param {import("./api.js").Api} api
 * @param {NewGame[]} games
 */
export async function createGames(api, games) {
  /** @type {{results: {refused?: {reason: string, message: string}}[]}} */
  const { results } = await api.call("BatchCreateGames", { games });
  for (const [index, { refused }] of results.entries()) {
    if (!refused) continue;
    const isDeleted = refused.reason === "GAME_ALREADY_EXISTS";
    const cause = isDeleted ? "it was deleted, so give it another number" : refused.message;
    throw new Refusal({ message: `board ${games[index].labels.board} was not started: ${cause}` });
  }
  for (const { gameId, labels } of games) {
    const isUnfinishedBye = labels.bye && (await api.getGame(gameId)).nextPlayer;
    if (isUnfinishedBye) await api.call("Resign", { gameId, player: 2 });
  }
}
