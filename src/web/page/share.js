// Links that invite others to a seat, to watch, or to arbitrate.

import { Refusal } from "./api.js";
import { isLocal } from "./connection.js";
import { byId, makeElement, setText } from "./dom.js";
import { tournamentOf } from "./labels.js";
import { urlOf } from "./link.js";
import { guestSeats } from "./seats.js";
import { friendName, nameOf } from "./words.js";

const COPIED_LABEL_TIMEOUT_MS = 2000;

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Game} game
 * @param {number[]} seats The seats played on this device.
 */
export async function showLinks(api, game, seats) {
  const guests = game.nextPlayer ? guestSeats({ game, seats }) : [];
  const links = await Promise.all(
    [...guests, undefined].map((seat) => gameLinkRow(api, game, seat)),
  );
  api.signal.throwIfAborted();
  byId("links").replaceChildren(...links);
  const hints = [
    api.credential && "Links last 24 hours.",
    isLocal() && "This address works only on this computer.",
  ];
  setText("share-hint", hints.filter(Boolean).join(" "));
  byId("share").hidden = false;
}

/** The guests who have not moved yet. @param {import("./types.js").GameContext} context */
export function awaitedGuests(context) {
  if (!context.latest.nextPlayer) return [];
  const moves = context.events
    .flatMap(({ moved }) => moved ?? [])
    .slice(context.game.openingLength);
  return guestSeats(context).filter((seat) => !moves.some(({ player }) => player === seat));
}

/** @param {import("./types.js").GameContext} context */
export function showInvitation(context) {
  // Whoever was invited needs no reminder to invite the host, who has the first seat.
  const [ownSeat = 0] = context.seats;
  const invited = awaitedGuests(context).filter((seat) => seat > ownSeat);
  const [first, second] = invited;
  const awaited = second
    ? "your friends' first moves"
    : `${friendName(context.game, first ?? 1)}'s first move`;
  setText("share-title", first ? `Waiting for ${awaited}` : "Invite");
  byId("share").classList.toggle("first", invited.length > 0);
  byId("share").classList.toggle("over", !context.latest.nextPlayer);
}

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Game} game
 * @param {number | undefined} player Without one, the link is for watching.
 */
export async function gameLinkRow(api, game, player) {
  const title = player ? `Link for ${nameOf(game, player)}` : "Link to watch";
  const row = linkRow(title, await gameLink(api, game, player));
  row.classList.toggle("live", Boolean(player));
  return row;
}

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Game} game
 * @param {number | undefined} player Without one, the link is for watching.
 */
export async function gameLink(api, { gameId }, player) {
  const token = await tokenFor(api, { gameId, player });
  return urlOf({ gameId, seats: player ? [player] : [], token });
}

/**
 * A link that opens a round, and is good for the other rounds of its tournament too.
 * @param {import("./api.js").Api} api
 * @param {Record<string, string>} labels
 * @param {string} [arbiter] An arbiter's name. Without one, the link is for watching.
 */
export async function roundLink(api, labels, arbiter) {
  const token = await tokenFor(api, { labels: tournamentOf(labels), arbiter });
  return urlOf({ labels, token });
}

/**
 * Issues a token for a link, unless the server has no key and so needs none.
 * @param {import("./api.js").Api} api
 * @param {object} request
 */
async function tokenFor(api, request) {
  if (!api.credential) return undefined;
  try {
    /** @type {{token: string}} */
    const { token } = await api.call("IssueToken", request);
    return token;
  } catch (error) {
    if (error instanceof Refusal && error.reason === "NO_API_KEY") return undefined;
    throw error;
  }
}

/**
 * @param {string} title
 * @param {string} url
 */
export function linkRow(title, url) {
  const input = Object.assign(makeElement("input", ""), { value: url, readOnly: true });
  input.onfocus = () => input.select();
  const copy = makeElement("button", "", "Copy");
  copy.onclick = () => {
    input.select();
    // `navigator.clipboard` is missing on plain HTTP, which is how friends on one network meet.
    if (!document.execCommand("copy")) return;
    copy.textContent = "Copied";
    setTimeout(() => copy.replaceChildren("Copy"), COPIED_LABEL_TIMEOUT_MS);
  };
  const open = Object.assign(makeElement("a", "button", "Open"), { href: url, target: "_blank" });
  return makeElement("div", "bar", makeElement("label", "", title, input), copy, open);
}
