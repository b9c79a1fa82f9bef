// The results as a CSV file, with the very bytes that `tictactoe records --format results` writes.

import { ignoreMissingGame } from "./api.js";
import { makeElement } from "./dom.js";
import { remainingMoves } from "./past.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */
/** @typedef {import("./types.js").GameEvent} GameEvent */
/** @typedef {{game: Game, events: GameEvent[]}} GameRecord */

const RESULT_HEADINGS = "status,winner,winner_user_id,end_reason,moves,start_time,end_time,note";
/** The start of a text that a spreadsheet would run as a formula. */
const FORMULA = /^([\t\r\n]|\p{White_Space}*[=+@-])/u;
/** The cells that are written without quotes: whatever Rust reads as a number. */
const NUMBER = /^[+-]?(inf|infinity|nan|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)$/i;

/**
 * @param {Api} api
 * @param {Record<string, string>} labels
 */
export async function downloadResults(api, labels) {
  const { games } = await api.listGames({ labels }, Number.POSITIVE_INFINITY);
  /** @type {GameRecord[]} */
  const records = [];
  for (const game of games) {
    const events = await api.listEvents(game, 0).catch(ignoreMissingGame);
    // The server may have later events than the game that was listed.
    if (events) records.push({ game, events: events.slice(0, game.version) });
  }
  const link = makeElement("a", "");
  link.href = URL.createObjectURL(new Blob([resultsFile(records)], { type: "text/csv" }));
  link.download = `${Object.values(labels).join(" ")} results.csv`;
  link.click();
  api.signal.addEventListener("abort", () => URL.revokeObjectURL(link.href));
}

/** @param {GameRecord[]} records */
function resultsFile(records) {
  const games = records.map(({ game }) => game);
  const keys = [...new Set(games.flatMap(({ labels = {} }) => Object.keys(labels)))].sort();
  const seatCount = Math.max(2, ...games.map(({ players }) => players.length));
  const seats = Array.from({ length: seatCount }, (_, index) => index + 1);
  const headings = [
    "game_id",
    ...keys.map((key) => `label_${key}`),
    ...seats.map((seat) => `user_id_${seat}`),
    RESULT_HEADINGS,
  ];
  const rows = records.map((record) => cellsOf(record, keys, seats).map(csvCell));
  const text = [headings, ...rows].map((cells) => `${cells.join(",")}\n`).join("");
  // Without a byte order mark, Excel reads a name such as Zoë in the system's old encoding.
  return /\P{ASCII}/u.test(text) ? `\ufeff${text}` : text;
}

/**
 * @param {GameRecord} record
 * @param {string[]} keys
 * @param {number[]} seats
 */
function cellsOf({ game, events }, keys, seats) {
  const { gameId, players, status, winner = 0, endReason = "", createTime } = game;
  const labels = new Map(Object.entries(game.labels ?? {}));
  const userId = (/** @type {number} */ seat) => players[seat - 1]?.userId ?? "";
  const ending = events.find(({ nextPlayer }) => !nextPlayer);
  return [
    gameId,
    ...keys.map((key) => labels.get(key) ?? ""),
    ...seats.map(userId),
    status.replace("GAME_STATUS_", "").toLowerCase(),
    String(winner),
    userId(winner),
    endReason.replace("END_REASON_", "").toLowerCase(),
    String(remainingMoves(events).length),
    withSixDecimals(createTime),
    ending ? withSixDecimals(ending.time) : "",
    resultNote(events),
  ];
}

/**
 * The arbiter's note on the result. For a loss on time, it is that of a warning just before.
 * @param {GameEvent[]} events
 */
function resultNote(events) {
  const { declared, ruled, timedOut, nextPlayer } = events[events.length - 1];
  if (nextPlayer) return "";
  if (!timedOut) return (declared ?? ruled?.ruling)?.note ?? "";
  const ruling = events.at(-2)?.ruled?.ruling;
  return ruling?.warn?.player === timedOut.player ? (ruling.note ?? "") : "";
}

/** @param {string} time Such as 2026-03-01T19:00:00.250Z. */
function withSixDecimals(time) {
  const [seconds, decimals = ""] = time.replace("Z", "").split(".");
  return `${seconds}.${decimals.padEnd(6, "0")}Z`;
}

/** @param {string} text */
function csvCell(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return NUMBER.test(safe) ? safe : `"${safe.replaceAll('"', '""')}"`;
}
