// Turns pairings into a round's games, and creates those that do not exist yet.

import { Refusal } from "./api.js";
import { hashedId } from "./ids.js";
import { isCounted } from "./labels.js";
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
 * `createGames` adds the number of the attempt, so that an aborted game can be played again.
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
 * The games that this very pairing has had, with these settings.
 * @param {NewGame} game
 * @param {Game[]} tournamentGames
 */
export function attemptsAt(game, tournamentGames) {
  return tournamentGames.filter(({ gameId }) => gameId.startsWith(`${game.gameId}-`));
}

/**
 * Why a game cannot join its round: its board or one of its players has another game there.
 * @param {NewGame} game
 * @param {Game[]} tournamentGames
 */
export function conflictOf(game, tournamentGames) {
  if (attemptsAt(game, tournamentGames).some(isCounted)) return undefined;
  const { round, board } = game.labels;
  const other = tournamentGames.find((it) => {
    if (it.labels?.round !== round || !isCounted(it)) return false;
    return it.labels.board === board || namesOf(it).some((name) => namesOf(game).includes(name));
  });
  if (!other) return undefined;
  const place = other.labels?.board ? ` on board ${isolateBidi(other.labels.board)}` : "";
  const isSamePairing = namesOf(other).join("\n") === namesOf(game).join("\n");
  const what = isSamePairing
    ? "this game with other settings"
    : namesOf(other).map(isolateBidi).join(" – ");
  const remedy = other.nextPlayer ? "abort that game" : "annul that game's result";
  return `round ${round} already has ${what}${place}. Choose another round, or ${remedy} first.`;
}

/**
 * The round that these pairings are most likely for. It is the latest one if that is still being
 * played or has at least half of them, and otherwise the next.
 * @param {Pairing[]} pairings
 * @param {Game[]} tournamentGames
 */
export function suggestRound(pairings, tournamentGames) {
  const roundOf = (/** @type {Game} */ game) => Number.parseInt(game.labels?.round ?? "", 10) || 0;
  // A bye alone does not show that a round has been played.
  const played = tournamentGames.filter((game) => isCounted(game) && !game.labels?.bye);
  const latestRound = Math.max(0, ...played.map(roundOf));
  if (!latestRound) return 1;
  const latestGames = tournamentGames.filter((game) => roundOf(game) === latestRound);
  const pasted = new Set(pairings.map(({ names }) => names.join("\n")));
  const repeats = latestGames.filter((game) => pasted.has(namesOf(game).join("\n"))).length;
  const isSameRound = repeats > 0 && 2 * repeats >= pairings.length;
  const isBeingPlayed = latestGames.some(({ nextPlayer }) => nextPlayer);
  return isSameRound || isBeingPlayed ? latestRound : latestRound + 1;
}

/** @param {Settings} game */
export function namesOf({ players }) {
  return players.flatMap(({ userId }) => userId || []);
}

/**
 * Starts each game that has no attempt that counts. After a failure, it can be called again.
 * @param {import("./api.js").Api} api
 * @param {NewGame[]} games
 * @param {Game[]} tournamentGames
 */
export async function createGames(api, games, tournamentGames) {
  const usedIds = new Set(tournamentGames.map(({ gameId }) => gameId));
  let missing = games.filter((game) => !attemptsAt(game, tournamentGames).some(isCounted));
  while (missing.length) {
    const attempts = missing.map((game) => ({ ...game, gameId: unusedId(game, usedIds) }));
    /** @type {{results: {refused?: {reason: string, message: string}}[]}} */
    const { results } = await api.call("BatchCreateGames", { games: attempts });
    // The id of a deleted game is in no list, and is refused.
    const failure = results.find(
      ({ refused }) => refused && refused.reason !== "GAME_ALREADY_EXISTS",
    );
    if (failure)
      throw new Refusal({ message: `not every game has started: ${failure.refused?.message}` });
    for (const { gameId } of attempts) usedIds.add(gameId);
    missing = missing.filter((_, index) => results[index].refused);
  }
  const { tournament, round } = games[0].labels;
  const openByes = { labels: { tournament, round, bye: "yes" }, status: "GAME_STATUS_IN_PROGRESS" };
  for (const { gameId } of (await api.listGames(openByes, games.length)).games) {
    await api.call("Resign", { gameId, player: 2 });
  }
}

/**
 * @param {NewGame} game
 * @param {Set<string>} usedIds
 */
function unusedId({ gameId }, usedIds) {
  let attempt = 1;
  while (usedIds.has(`${gameId}-${attempt}`)) attempt++;
  return `${gameId}-${attempt}`;
}
