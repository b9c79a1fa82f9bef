// Reads pairings as people paste them, one board a line. It names a line rather than guess at it.

import { MAX_BOARDS } from "./labels.js";
import { normalizeName, splitLine } from "./pairing_line.js";
import { countTitles, hasTitleWords, isAllNumbered, isSetApart } from "./pairing_titles.js";

/**
 * @typedef {object} Pairing
 * @property {number} line Its line in the text, from 1.
 * @property {number} board
 * @property {string[]} names Whoever moves first, and the opponent unless it is a bye.
 */

/** @typedef {{line: number, message: string}} LineNote */

/**
 * A line's parts, with its number and its text as it was pasted and as it is quoted.
 * @typedef {import("./pairing_line.js").LineParts & LineSource} PastedLine
 * @typedef {{line: number, original: string, text: string}} LineSource
 */

const MAX_LINES = 1000;
const MAX_LINE_CHARS = 500;
/** The server's limit for a `user_id`. */
const MAX_NAME_BYTES = 128;
/** An empty line, or one that is drawn across a table. */
const BLANK = /^[\s\p{P}=+|]*$/u;
const WHITE_BEFORE_BLACK = /\bwhite\b.*\bblack\b/i;
/** What a pairing program or a spreadsheet writes where there is no opponent. */
const NO_OPPONENT = /\bbye\b|^not paired$|^absent$|^#(n\/a|\w+[!?])$/i;

/**
 * @param {string} text
 * @param {boolean} isBlackFirst Whether Black moves first, as in gomoku.
 * @returns {{pairings: Pairing[], skipped: LineNote[], unclear: LineNote[]}}
 */
export function parsePairings(text, isBlackFirst) {
  const texts = text.split(/\r\n|[\r\n\u2028]/);
  const tooLong = limitPassed(texts);
  if (tooLong) return { pairings: [], skipped: [], unclear: [tooLong] };
  const lines = texts
    .map((original, index) => ({
      ...splitLine(original),
      line: index + 1,
      original,
      text: normalizeName(original),
    }))
    .filter(({ text }) => !BLANK.test(text));
  const titles = lines.slice(0, countTitles(lines));
  const boardLines = lines.slice(titles.length);
  const isReversed = isBlackFirst && titles.some(({ text }) => WHITE_BEFORE_BLACK.test(text));

  /** @type {Pairing[]} */
  const pairings = [];
  /** @type {LineNote[]} */
  const unclear = [];
  let board = 0;
  for (const line of boardLines) {
    const problem =
      problemInLine(line, boardLines) ?? problemInRound(line, board, pairings, boardLines);
    board = problem ? board + 1 : (line.board ?? board + 1);
    const names = isReversed ? line.names.toReversed() : line.names;
    if (problem) unclear.push({ line: line.line, message: `“${line.text}” ${problem}` });
    else pairings.push({ line: line.line, board, names });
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

/** @param {PastedLine} title */
function describeTitle({ line, text }) {
  return { line, message: `“${text}” is left out as a title.` };
}

/**
 * Why a line cannot be read as a pairing, if it cannot.
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
function problemInLine(line, lines) {
  const { names, hasBye } = line;
  if (hasTitleWords(line)) return "has a title or a date. Keep only the pairings of one round.";
  if (line.isPartialBye || names.some((name) => NO_OPPONENT.test(name)))
    return "is no game. For a win with no play, write one name and “bye”. Otherwise delete it.";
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
    return "may be a title or a pairing. Delete it, or write it like the lines below it.";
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
