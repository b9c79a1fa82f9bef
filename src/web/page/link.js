// The URL of a view. All of its state is in the fragment, which a browser sends to no server.

/** @typedef {{gameId: string, seats: number[], token?: string}} GameLink */
/** @typedef {{labels: Record<string, string>, token?: string, isSheet?: boolean}} RoundLink */
/** @typedef {{newRoundOf: string, token?: undefined}} NewRoundLink */
/** @typedef {GameLink | RoundLink | NewRoundLink} ViewLink */

/** @returns {ViewLink | undefined} */
export function currentLink() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const gameId = fields.get("game");
  const token = fields.get("token") || undefined;
  if (gameId) return { gameId, seats: fields.getAll("seat").map(Number), token };
  if (fields.has("new-round")) return { newRoundOf: fields.get("new-round") ?? "" };
  const pairs = fields.getAll("label").map((label) => {
    const [key, ...value] = label.split("=");
    return [key, value.join("=")];
  });
  return pairs.length
    ? { labels: Object.fromEntries(pairs), token, isSheet: fields.has("sheet") }
    : undefined;
}

/** @param {ViewLink} link */
export function urlOf(link) {
  const fields = [];
  if ("labels" in link) {
    const labels = Object.entries(link.labels).map((pair) => pair.map(encodeURIComponent));
    fields.push(...labels.map(([key, value]) => `label=${key}=${value}`));
    if (link.isSheet) fields.push("sheet");
  } else if ("newRoundOf" in link) {
    fields.push(`new-round=${encodeURIComponent(link.newRoundOf)}`);
  } else {
    fields.push(`game=${encodeURIComponent(link.gameId)}`);
    fields.push(...link.seats.map((seat) => `seat=${seat}`));
  }
  if (link.token) fields.push(`token=${encodeURIComponent(link.token)}`);
  return `${location.origin}${location.pathname}#${fields.join("&")}`;
}

/**
 * The labels that a token is for. It is a JWT, but a server with no key takes any text for one.
 * @param {string | undefined} token
 * @returns {Record<string, string> | undefined} Nothing without a token, and no labels for a game's.
 */
export function labelsOfToken(token) {
  if (!token) return undefined;
  try {
    const base64 = token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    return JSON.parse(new TextDecoder().decode(bytes)).labels ?? {};
  } catch {
    return {};
  }
}
