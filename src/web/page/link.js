// A view's address. It is all in the fragment, which a browser sends to no server.

/** @typedef {{gameId: string, seats: number[], token?: string}} GameLink */

/** @returns {GameLink | undefined} */
export function currentLink() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const gameId = fields.get("game");
  if (!gameId) return undefined;
  return {
    gameId,
    seats: fields.getAll("seat").map(Number),
    token: fields.get("token") || undefined,
  };
}

/** @param {GameLink} link */
export function address({ gameId, seats, token }) {
  const fields = new URLSearchParams({ game: gameId });
  for (const seat of seats) fields.append("seat", String(seat));
  if (token) fields.set("token", token);
  return `${location.origin}${location.pathname}#${fields}`;
}
