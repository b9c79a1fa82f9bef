// Splits one pasted line into a board's number and names.

/** Such as "3.", "3,", "#3" or "Board 3:". */
const BOARD_NUMBER =
  /^["|\s]*(?:(?:board|table|bd|bo|no)\.?\s*|#)?(\d{1,3})"?(?:[.):](?!\d)|[,;|\s])/i;
const RESULT = String.raw`(?:[01½]|1/2)\s*[-–:]\s*(?:[01½]|1/2)`;
const VERSUS = String.raw`(?:[Vv][Ss]\.?|versus|v|[-–—]|${RESULT})`;
/** What stands between two names, and never inside one. */
const SEPARATOR = outsideQuotes(String.raw`\t| {3,}|(?<=^|\s)${VERSUS}(?=\s|$)`);
/** These also occur inside names, as in "Novak, Jan", so they count only if nothing else does. */
const WEAK_SEPARATORS = [";", "[|]", ","].map(outsideQuotes);
/** A cell such as a rating, a score or a dash. */
const NOT_A_NAME = new RegExp(String.raw`^(?:[([]?\d*[.,]?\d*½?[)\]]?|[:*+]|${VERSUS})$`);
/** The points or the rating that a pairing program puts after a name, and that change each round. */
const BRACKETED_NUMBER = /\s*[([][\d.,½/ ]+[)\]]$/;
const BYE = /^\(?(?:bye|not paired)\)?$/i;
const BYE_BESIDE_NAME = /^bye:\s*|\s+\(?bye\)?$/i;
/** Control characters but the tab, a soft hyphen, zero-width spaces, and marks of direction. */
const INVISIBLE = /(?!\t)[\p{Cc}\p{Bidi_Control}\u00ad\u200b\u2060\ufeff]/gu;

/**
 * @typedef {object} LineParts
 * @property {number} [board] The number that the line begins with.
 * @property {string[]} names
 * @property {boolean} hasBye
 * @property {boolean} hasSeparator Whether a dash or "vs" stands in the line.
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
  const separator = [SEPARATOR, ...WEAK_SEPARATORS].find((pattern) => pattern.test(text));
  const cells = (separator ? text.split(separator) : [text]).map(cleanCell);
  const words = cells.filter((cell) => !NOT_A_NAME.test(cell));
  const names = words.filter((word) => !BYE.test(word));
  const isSplitAtComma = separator === WEAK_SEPARATORS.at(-1);
  const isNameWithBye = words.length === 1 && BYE_BESIDE_NAME.test(words[0]);
  return {
    board: board ? Number(board) : undefined,
    names: isNameWithBye ? [cleanCell(words[0].replace(BYE_BESIDE_NAME, ""))] : names,
    hasBye: isNameWithBye || names.length < words.length,
    hasSeparator: new RegExp(String.raw`(^|\s)${VERSUS}(\s|$)`).test(text),
    mayBeOneName: isSplitAtComma && !prefix.endsWith(",") && /^[^",]+, [^",]+$/.test(text),
  };
}

/** @param {string} cell */
function cleanCell(cell) {
  const trimmed = normalizeName(cell).replace(/^[,;|•\s]+|[,;|\s]+$/g, "");
  const quoted = /^"((?:[^"]|"")*)"$/.exec(trimmed)?.[1];
  const unquoted = quoted?.replaceAll('""', '"') ?? trimmed;
  return unquoted.replace(BRACKETED_NUMBER, "").trim();
}

/** A pattern that matches only before an even number of quotes. @param {string} pattern */
function outsideQuotes(pattern) {
  return new RegExp(`(?:${pattern})(?=(?:[^"]*"[^"]*")*[^"]*$)`);
}
