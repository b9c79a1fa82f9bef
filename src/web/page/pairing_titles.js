// Tells the titles and column headings above pasted pairings from the pairings themselves.

/** @typedef {import("./pairings.js").PastedLine} PastedLine */

const MONTHS =
  "january|february|march|april|may|june|july|august|september|october|november|december";
/** The number of a round or a week, the word "pairings", or a date. */
const TITLES = [
  /\b(round|rd|week)\.?\s*\d/i,
  /\bpairings\b/i,
  /\b\d{4}-\d\d-\d\d\b|\b\d\d?[./]\d\d?[./]\d{2,4}\b/,
  new RegExp(String.raw`\b\d\d? (${MONTHS}) 20\d\d$`, "i"),
];
/** As in "Round 1: Ann - Bo", which is a pairing more often than a title. */
const ROUND_BEFORE_NAME = /^(round|rd)\.?\s*\d+\W+\p{L}/iu;
const COLUMN_WORDS = new Set(
  `# round board bo bd table no sno nr black white x o first second home away name opponent player
  1 2 a b result points pts score rating rtg elo title rank fed club`.split(/\s+/),
);

/**
 * The number of lines at the top that are titles or the names of columns.
 * @param {PastedLine[]} lines
 */
export function countTitles(lines) {
  const firstNumbered = lines.findIndex(({ board }) => board === 1);
  const isNumberedList = firstNumbered >= 0 && isAllNumbered(lines.slice(firstNumbered));
  const count = lines.findIndex((line, index) => {
    if (isNumberedList && index < firstNumbered && line.board === undefined) return false;
    if (line.names.length === 2 && ROUND_BEFORE_NAME.test(line.names[0])) return true;
    return !hasTitleWords(line) && !isPlainTitle(line) && !isColumnNames(line, lines);
  });
  // With no pairing at all, each line is named as unclear.
  return Math.max(count, 0);
}

/** @param {PastedLine} line */
export function hasTitleWords({ text }) {
  return TITLES.some((title) => title.test(text));
}

/** Whether a line is one piece of text, with no sign of being a mistyped pairing.
 * @param {PastedLine} line
 */
function isPlainTitle({ board, names, hasBye, separator, original }) {
  const isOnePiece = board === undefined && names.length === 1 && !hasBye;
  const isInColumns = ["", "\t", ",", ";"].includes(separator);
  return isOnePiece && isInColumns && !/-|\S {2}\S/.test(original);
}

/**
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
function isColumnNames({ board, names }, lines) {
  const words = names.flatMap((name) => name.toLowerCase().match(/\d+|[^\s.\d]+/g) ?? []);
  if (board !== undefined || names.length < 2) return false;
  if (!words.every((word) => COLUMN_WORDS.has(word))) return false;
  // Beside "Player 3 - Player 4", the line "Player 1 - Player 2" is a pairing. So is "A - B".
  const hasNumberedPlayers = lines.some((line) => /^player ?[3-9c-z]$/i.test(line.names[0] ?? ""));
  return !names.every(
    (name) => /^[ab]$/i.test(name) || (hasNumberedPlayers && /^player/i.test(name)),
  );
}

/** @param {PastedLine[]} lines */
export function isAllNumbered(lines) {
  return lines.every(({ board, hasBye }) => board !== undefined || hasBye);
}

/**
 * Whether this is the first line, and differs from all others by its separator or by a blank line.
 * @param {PastedLine} line
 * @param {PastedLine[]} lines
 */
export function isSetApart(line, [first, ...others]) {
  if (line !== first || first.board !== undefined || first.hasBye || others.length < 2)
    return false;
  const [second] = others;
  const areTogether = others.every((other, index) => other.line === second.line + index);
  const areAlike = others.every((other) => other.separator === second.separator);
  return (
    (areTogether && second.line > first.line + 1) ||
    (areAlike && second.separator !== first.separator)
  );
}
