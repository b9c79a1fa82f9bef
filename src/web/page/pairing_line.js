// Splits one pasted line into a board's number and names.

/** Such as "3.", "3,", "(3)", "#3" or "Board 3:". */
const BOARD_NUMBER =
  /^["|\s]*(?:(?:board|table|game|match|bd|bo|no)\.?\s*|[#(])?(\d{1,3})"?(?:[.):](?!\d)|[,;|\s])/i;
const POINTS = String.raw`(?:[01½]|1/2|0\.5)`;
const RESULT = String.raw`${POINTS}\s*[-–:]\s*${POINTS}`;
const VERSUS = String.raw`(?:[Vv][Ss]\.?|versus|v|[-–—]|${RESULT})`;
/** What stands between two names, and never inside one. */
const SEPARATOR = outsideQuotes(String.raw`\t| {3,}|(?<=^|\s)${VERSUS}(?=\s|$)`);
/** These also occur inside names, as in "Novak, Jan", so they count only if nothing else does. */
const WEAK_SEPARATORS = [";", "[|]", "[–—]", ","].map(outsideQuotes);
/** A cell such as a rating, a score or a dash. */
const NOT_A_NAME = new RegExp(String.raw`^(?:[([]?\d*[.,]?\d*½?[)\]]?|[-:*+/_ ]+|${VERSUS})$`);
/** A title, a rank or a country in a column of its own, such as GM, 3k or CZE. */
const PLAYER_DETAIL = /^(?:[A-Z]{2,3}|\d\d?[kdp])$/;
/** The points or the rating that a pairing program puts after a name, and that change each round. */
const BRACKETED_NUMBER = /\s*[([][\d.,½/ ]+[)\]]$/;
const BYE = /^[(-]?bye[)-]?$/i;
const BYE_BESIDE_NAME = /^bye:\s*|\s+(?:has (?:a|the) )?\(?bye\)?$/i;
const LESS_THAN_A_POINT = /^(?:0|½|0[.,]5)$/;
/** Control characters but the tab, a soft hyphen, zero-width spaces, and marks of direction. */
const INVISIBLE = /(?!\t)[\p{Cc}\p{Bidi_Control}\u00ad\u200b\u2060\ufeff]/gu;

/**
 * @typedef {object} LineParts
 * @property {number} [board] The number that the line begins with.
 * @property {string[]} names
 * @property {boolean} hasBye
 * @property {boolean} isPartialBye Whether the bye has a result of 0 or half a point.
 * @property {string} separator The first one after the number, or empty.
 * @property {boolean} mayBeOneName Whether the two names could be one, as "Novak, Jan" is.
 */

/** Makes text that looks the same be the same, as a name must be in every round.
 * @param {string} text
 */
export function normalizeName(text) {
  return text.replace(INVISIBLE, "").normalize("NFC").replace(/\s+/g, " ").trim();
}

/**
 * @param {string} line
 * @returns {LineParts}
 */
export function splitLine(line) {
  // A spreadsheet's empty columns end a line with separators.
  const visible = line.replace(INVISIBLE, "").replace(/[\s,;]+$/, "");
  const [prefix = "", board] = BOARD_NUMBER.exec(visible) ?? [];
  const text = visible.slice(prefix.length).trim();
  const pattern = [SEPARATOR, ...WEAK_SEPARATORS].find((it) => it.test(text));
  const separator = pattern?.exec(text)?.[0].replace(/^ +$/, "\t") ?? "";
  const cells = (pattern ? text.split(pattern) : [text]).map(cleanCell).filter(Boolean);
  const words = wordsOf(cells, separator);
  const names = words.filter((word) => !BYE.test(word));
  const isNameWithBye = words.length === 1 && BYE_BESIDE_NAME.test(words[0]);
  const beforeBye = cells[cells.findIndex((cell) => BYE.test(cell)) - 1] ?? "";
  return {
    board: board ? Number(board) : undefined,
    names: isNameWithBye ? [cleanCell(words[0].replace(BYE_BESIDE_NAME, ""))] : names,
    hasBye: isNameWithBye || names.length < words.length,
    isPartialBye: LESS_THAN_A_POINT.test(beforeBye),
    separator,
    mayBeOneName: separator === "," && !prefix.endsWith(",") && /^[^",]+, [^",]+$/.test(text),
  };
}

/**
 * The cells that are names or a bye.
 * @param {string[]} cells
 * @param {string} separator
 */
function wordsOf(cells, separator) {
  const words = cells.filter((cell) => !NOT_A_NAME.test(cell));
  const withoutDetails = words.filter((word) => !PLAYER_DETAIL.test(word));
  return separator === "\t" && withoutDetails.length === 2 ? withoutDetails : words;
}

/** @param {string} cell */
function cleanCell(cell) {
  const trimmed = normalizeName(cell).replace(/^(?:[,;|•\s]|\* )+|[,;|\s]+$/g, "");
  const quoted = /^"((?:[^"]|"")*)"$/.exec(trimmed)?.[1];
  const unquoted = quoted?.replaceAll('""', '"') ?? trimmed;
  return unquoted.replace(BRACKETED_NUMBER, "").trim();
}

/** A pattern that matches only before an even number of quotes. @param {string} pattern */
function outsideQuotes(pattern) {
  return new RegExp(`(?:${pattern})(?=(?:[^"]*"[^"]*")*[^"]*$)`);
}
