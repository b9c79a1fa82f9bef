// Reads pairings as people paste them, one board a line. It names a line rather than guess at it.

import { normalizeName, splitLine } from "./pairing_line.js";

/**
 * @typedef {object} Pairing
 * @property {number} line Its line in the text, from 1.
 * @property {number} board
 * @property {string[]} names Whoever moves first, and the opponent unless it is a bye.
 */

/** @typedef {{line: number, message: string}} LineNote */
/** @typedef {import("./pairing_line.js").LineParts & {line: number, text: string}} PastedLine */

const MAX_BOARDS = 200;
const MAX_LINES = 1000;
const MAX_LINE_CHARS = 500;
/** The server's limit for a `user_id`. */
const MAX_NAME_BYTES = 128;
/** An empty line, or one that is drawn across a table. */
const BLANK = /^[\s\p{P}=+|]*$/u;
/** A round's number, the word "pairings", or a date. */
const TITLE =
  /\b(round|rd)\.?\s*\d|\bpairings\b|\b\d{4}-\d\d-\d\d\b|\b\d\d?[./]\d\d?[./]\d{2,4}\b/i;
const COLUMN_NAME =
  /^(#|(board|bo|bd|table|s?no|nr|black|white|x|o|first|second|home|away|name|opponent|player ?[12ab]?|result|points|pts|score|rating|rtg|elo)\.?)$/i;

/**
 * @param {string} text
 * @returns {{pairings: Pairing[], skipped: LineNote[], unclear: LineNote[]}}
 */
export function parsePairings(text) {
  const texts = text.split(/\r\n|[\r\n\u2028]/);
  const tooLong = limitPassed(texts);
  if (tooLong) return { pairings: [], skipped: [], unclear: [tooLong] };
  const lines = texts
    .map((text, index) => ({ ...splitLine(text), line: index + 1, text: normalizeName(text) }))
    .filter(({ text }) => !BLANK.test(text));
  const titles = lines.slice(0, countTitles(lines));
  const boardLines = lines.slice(titles.length);

  /** @type {Pairing[]} */
  const pairings = [];
  /** @type {LineNote[]} */
  const unclear = [];
  let board = 0;
  for (const line of boardLines) {
    const problem =
      problemInLine(line, boardLines) ?? problemInRound(line, board, pairings, boardLines);
    board = problem ? board + 1 : (line.board ?? board + 1);
    if (problem) unclear.push({ line: line.line, message: `“${line.text}” ${problem}` });
    else pairings.push({ line: line.line, board, names: line.names });
  }
  return { pairings, skipped: titles.map(describeTitle), unclear };
}

/**
 * @param {string[]} texts
 * @returns {LineNote | undefined}
 */
function limitPassed(texts) {
  if (texts.length > MAX_LINES)
    return { line: MAX_LINES + 1, message: `the text may have only ${MAX_LINES} lines.` };
  const line = texts.findIndex((text) => text.length > MAX_LINE_CHARS) + 1;
  if (line) return { line, message: `a line may have only ${MAX_LINE_CHARS} characters.` };
}

/**
 * The number of lines at the top that are titles or the names of columns.
 * @param {PastedLine[]} lines
 */
function countTitles(lines) {
  const firstNumbered = lines.findIndex(({ board }) => board === 1);
  const isNumberedList = firstNumbered >= 0 && isAllNumbered(lines.slice(firstNumbered));
  const count = lines.findIndex((line, index) => {
    if (isNumberedList && index < firstNumbered && line.board === undefined) return false;
    return !TITLE.test(line.text) && !isPlainTitle(line) && !isColumnNames(line, lines);
  });
  // With no pairing at all, each line is named as unclear.
  return Math.max(count, 0);
}

/** @param {PastedLine} line */
function isPlainTitle({ board, names, hasBye, hasSeparator }) {
  return board === undefined && names.length === 1 && !hasBye && !hasSeparator;
}

/**
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
function isColumnNames(line, lines) {
  // Beside "Player 3 - Player 4", the line "Player 1 - Player 2" is a pairing.
  const hasNumberedPlayers = lines.some(({ names }) => /^player ?[3-9c-z]$/i.test(names[0] ?? ""));
  const isColumnName = (/** @type {string} */ name) =>
    COLUMN_NAME.test(name) && !(hasNumberedPlayers && /^player/i.test(name));
  return line.board === undefined && line.names.length > 1 && line.names.every(isColumnName);
}

/** @param {PastedLine[]} lines */
function isAllNumbered(lines) {
  return lines.every(({ board, hasBye }) => board !== undefined || hasBye);
}

/** @param {PastedLine} title */
function describeTitle({ line, text }) {
  const isWhiteFirst = /\bwhite\b.*\bblack\b/i.test(text);
  const note = isWhiteFirst ? " The first name on a line moves first, and in gomoku is Black." : "";
  return { line, message: `“${text}” is taken as a title.${note}` };
}

/**
 * Why a line cannot be read as a pairing, if it cannot.
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
function problemInLine(line, lines) {
  const { text, names, hasBye } = line;
  if (TITLE.test(text)) return "looks like a title. Paste the pairings of one round.";
  if (names.length > (hasBye ? 1 : 2))
    return `has too many names: ${names.join(" / ")}. Keep two, with a dash between them.`;
  if (names.length < (hasBye ? 1 : 2))
    return "needs two names, as in “Black\u00a0-\u00a0White”, or a name and “bye”.";
  if (names.some((name) => new TextEncoder().encode(name).length > MAX_NAME_BYTES))
    return `has a name of over ${MAX_NAME_BYTES} bytes.`;
  const hasCommaInName = (/** @type {string} */ name) => name.includes(",");
  if (line.mayBeOneName && !hasBye && lines.some((other) => other.names.some(hasCommaInName)))
    return "may be one name or two. Put a dash between two players.";
  if (isSetApart(line, lines))
    return "may be a title or a pairing. Delete it, or the blank line after it.";
}

/**
 * Whether this is the first line, and the only one that has a blank line after it.
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
function isSetApart(line, [first, ...others]) {
  if (line !== first || first.board !== undefined || others.length < 2) return false;
  const areOthersTogether = others.every((other, index) => other.line === others[0].line + index);
  return areOthersTogether && others[0].line > first.line + 1;
}

/**
 * Why a pairing does not fit with those before it, if it does not.
 * @param {PastedLine} line
 * @param {number} lastBoard
 * @param {Pairing[]} pairings
 * @param {PastedLine[]} lines
 */
function problemInRound({ board, names }, lastBoard, pairings, lines) {
  if (pairings.length >= MAX_BOARDS)
    return `is one too many: a round has up to ${MAX_BOARDS} boards.`;
  const highestBoard = pairings.at(-1)?.board ?? 0;
  if (board !== undefined && board <= highestBoard)
    return `needs a board number above ${highestBoard}.`;
  if (board !== undefined && board !== lastBoard + 1 && !isAllNumbered(lines))
    return `begins with ${board}, but is board ${lastBoard + 1}. Number every line, or none.`;
  if (names.length === 2 && isSameName(names[0], names[1])) return "has the same name twice.";
  for (const name of names) {
    const earlier = pairings.find((other) => other.names.some((it) => isSameName(it, name)));
    if (earlier) return `has ${name}, who is on line ${earlier.line} too.`;
  }
}

/**
 * @param {string} one
 * @param {string} other
 */
function isSameName(one, other) {
  return one.toLowerCase() === other.toLowerCase();
}
