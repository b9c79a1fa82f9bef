// Links that invite others to a seat or to watch.

import { Refusal } from "./api.js";
import { isLocal } from "./connection.js";
import { byId, make, setText } from "./dom.js";
import { report } from "./errors.js";
import { storedKey } from "./key.js";
import { address } from "./link.js";
import { nameOf } from "./words.js";

const COPIED_MS = 2000;

/**
 * @param {import("./api.js").Api} api
 * @param {import("./types.js").Game} game
 * @param {number[]} guests The seats that are played elsewhere.
 */
export async function showLinks(api, game, guests) {
  const { gameId } = game;
  const others = game.nextPlayer ? guests : [];
  const rows = [...others, undefined].map(async (seat) => {
    const token = await tokenFor(api, gameId, seat);
    const title = seat ? `Link for ${nameOf(game, seat)}` : "Link to watch";
    const link = row(title, address({ gameId, seats: seat ? [seat] : [], token }));
    link.classList.toggle("invitation", Boolean(seat));
    return link;
  });
  const links = await Promise.all(rows);
  byId("links").replaceChildren(...links);
  const hints = [
    storedKey() && "Links last 24 hours.",
    isLocal() && "This address works only on this computer.",
  ];
  setText("share-hint", hints.filter(Boolean).join(" "));
  byId("share").hidden = false;
}

/**
 * @param {import("./api.js").Api} api
 * @param {string} gameId
 * @param {number | undefined} player
 */
async function tokenFor(api, gameId, player) {
  if (!storedKey()) return undefined;
  try {
    /** @type {{token: string}} */
    const { token } = await api.call("IssueToken", { gameId, player });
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
function row(title, url) {
  const input = Object.assign(make("input", ""), { value: url, readOnly: true });
  input.onfocus = () => input.select();
  const copy = make("button", "", "Copy");
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(url);
      copy.textContent = "Copied";
      setTimeout(() => copy.replaceChildren("Copy"), COPIED_MS);
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP.
      input.focus();
      report("The link is selected: copy it from there.");
    }
  };
  const open = Object.assign(make("a", "button", "Open"), { href: url, target: "_blank" });
  return make("div", "bar", make("label", "", title, input), copy, open);
}
