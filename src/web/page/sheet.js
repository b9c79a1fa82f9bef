// A round's sheet to print: a slip with a link and its QR code for each seat, for the spectators and
// for an arbiter.

import { isLocal } from "./connection.js";
import { byId, field, fromTemplate, makeElement, setText, showView } from "./dom.js";
import { showError } from "./errors.js";
import { MAX_BOARDS, NATURAL_ORDER } from "./labels.js";
import { urlOf } from "./link.js";
import { may } from "./roles.js";
import { humanSeats } from "./seats.js";
import { gameLink, roundLink } from "./share.js";
import {
  describeBoard,
  describeRound,
  isolateBidi,
  nameOf,
  symbolOf,
  UNNAMED_ARBITER,
} from "./words.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./types.js").Game} Game */

/**
 * @param {Api} api
 * @param {Record<string, string>} labels
 */
export async function showSheet(api, labels) {
  const filter = { labels, status: "GAME_STATUS_IN_PROGRESS" };
  const { games, hasMore } = await api.listGames(filter, MAX_BOARDS);
  if (!may(api, "host"))
    throw new Error("Only an API key that can start games can make its sheet.");
  if (hasMore) throw new Error(`A sheet holds up to ${MAX_BOARDS} games in progress.`);
  showView(fromTemplate("sheet"));
  const title = describeRound(labels);
  setText("status", title);
  document.title = `${title} · tictactoe`;
  byId("to-round").setAttribute("href", urlOf({ labels }));
  byId("local-warning").hidden = !isLocal();
  byId("open-warning").hidden = Boolean(api.credential);
  byId("expiry").hidden = !api.credential;

  const slips = byId("slips");
  games.sort((one, other) =>
    NATURAL_ORDER.compare(describeBoard(one, labels), describeBoard(other, labels)),
  );
  for (const game of games) {
    for (const seat of humanSeats(game)) slips.append(await seatSlip(api, game, seat, labels));
  }
  const watchUrl = await roundLink(api, labels);
  slips.append(await slip(api, watchUrl, "Spectators", "Every board, and the standings", title));
  if (may(api, "arbitrate")) await addArbitersSlip(api, labels);
  // Only now, so that no sheet is printed with slips missing.
  byId("print").ariaDisabled = "false";
  byId("print").onclick = () => print();
}

/**
 * @param {Api} api
 * @param {Game} game
 * @param {number} seat
 * @param {Record<string, string>} labels
 */
async function seatSlip(api, game, seat, labels) {
  const opponents = game.players.flatMap((_, index) =>
    index + 1 === seat ? [] : nameOf(game, index + 1),
  );
  const role = `${describeBoard(game, labels)}, ${symbolOf(game, seat)} against ${opponents.join(", ")}`;
  const url = await gameLink(api, game, seat);
  return slip(api, url, nameOf(game, seat), role, describeRound(labels));
}

/**
 * Adds the arbiter's slip, and makes it again for each name that is typed.
 * @param {Api} api
 * @param {Record<string, string>} labels
 */
async function addArbitersSlip(api, labels) {
  const nameField = field("arbiter-name");
  const typedName = () => nameField.value.trim();
  async function makeSlip() {
    const name = typedName();
    const url = await roundLink(api, labels, name || UNNAMED_ARBITER);
    const title = name ? `Arbiter ${isolateBidi(name)}` : "Arbiter";
    return slip(api, url, title, "Can change any result. Keep it private.", describeRound(labels));
  }
  let shown = await makeSlip();
  byId("slips").append(shown);
  // Without a key there is no token to carry a name.
  byId("arbiter-field").hidden = !api.credential;
  nameField.oninput = async () => {
    const name = typedName();
    const renamed = await makeSlip().catch(showError);
    if (!renamed || name !== typedName()) return;
    shown.replaceWith(renamed);
    shown = renamed;
  };
}

/**
 * @param {Api} api
 * @param {string} url
 * @param {string} title
 * @param {string} role
 * @param {string} round
 */
async function slip(api, url, title, role, round) {
  const code = makeElement("img", "");
  code.src = `data:image/svg+xml,${encodeURIComponent(await api.drawQrCode(url))}`;
  code.alt = `QR code for ${title}`;
  const link = Object.assign(makeElement("a", "", url), { href: url, target: "_blank" });
  const words = [
    makeElement("h2", "", title),
    makeElement("p", "", role),
    makeElement("p", "quiet", round),
  ];
  return makeElement("li", "", code, makeElement("div", "", ...words, link));
}
