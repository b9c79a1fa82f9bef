// Error messages for players. The server's own messages are written for programmers.

import { Refusal } from "./api.js";
import { setText } from "./dom.js";

const NOTICE_TIMEOUT_MS = 6000;
let noticeTimer = 0;

/** @type {Record<string, string | undefined>} */
const MESSAGES_BY_REASON = {
  CELL_OCCUPIED: "That cell is taken.",
  CREDENTIALS_INVALID: "This needs the server's key, or a link that has not expired.",
  GAME_ALREADY_EXISTS: "That game was deleted. Start a new one.",
  GAME_NOT_FOUND: "There is no such game, or it was deleted.",
  GAME_OVER: "The game is over.",
  GAME_PAUSED: "The game is paused.",
  LOG_DAMAGED: "The server's record of this game is damaged.",
  NOT_YOUR_TURN: "It is not your turn.",
  PLAYER_ELIMINATED: "That player is out of the game.",
  VERSION_MISMATCH: "The game changed just then. Have a look, and try again.",
};

/** @type {Record<string, string | undefined>} */
const FIELD_NAMES = {
  arbiter: "The arbiter's name",
  game_id: "The game's name in this link",
  labels: "The round's name in this link",
  note: "The note",
  opening: "The opening",
  players: "The number of players",
  "ruling.add_time.time": "The change of time",
  "ruling.note": "The note",
  "ruling.take_back.moves": "The number of moves",
  size: "The board size",
  "time_control.increment": "The time added for a move",
  "time_control.initial": "The time for each player",
  "time_control.per_move": "The most time for one move",
  win_length: "The number of marks in a row",
};

/** @param {unknown} error */
export function describeError(error) {
  if (error instanceof Refusal) return describeRefusal(error);
  return error instanceof Error ? error.message : String(error);
}

/**
 * Shows an error for a few seconds, unless it only means that a view was left.
 * @param {unknown} error
 */
export function showError(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  setText("notice", describeError(error));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText("notice", ""), NOTICE_TIMEOUT_MS);
}

/** @param {Refusal} refusal */
function describeRefusal({ reason, message, field }) {
  // Without a token, the server's message names the cause: a key's role, or an untrusted host.
  if (reason === "NOT_PERMITTED" && location.hash.includes("token=")) {
    return "Your link does not allow that. If the arbiter replaced it, ask for the new one.";
  }
  const sentence = field ? message.replace(field, () => nameOfField(field)) : message;
  return MESSAGES_BY_REASON[reason] ?? `${sentence.charAt(0).toUpperCase()}${sentence.slice(1)}.`;
}

/** @param {string} field */
function nameOfField(field) {
  const [, index, part] = /^players\[(\d+)\]\.(\w+)$/.exec(field) ?? [];
  if (part) return `Player ${Number(index) + 1}'s ${part === "user_id" ? "name" : part}`;
  return FIELD_NAMES[field.split("[")[0]] ?? field;
}
