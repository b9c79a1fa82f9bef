// The first view: games that start with one click, the form and the list.

import { byId, fromTemplate, make, showView } from "./dom.js";
import { setUpForm } from "./form.js";
import { setUpList } from "./list.js";
import { drawMark } from "./marks.js";
import { chosenClock, start } from "./start.js";

const CLASSIC = { size: 3, winLength: 3, players: [{}, {}] };
const WITH_BOT = [{}, { bot: "BOT_LEVEL_MEDIUM" }];
const STARTS = [
  {
    title: "Play the computer",
    detail: "The classic 3 × 3.",
    settings: { ...CLASSIC, players: WITH_BOT },
    seats: [1],
    picture: "X.O.X...O",
  },
  {
    title: "Two on this device",
    detail: "Take turns on one screen.",
    settings: CLASSIC,
    seats: [1, 2],
    picture: "OX..XO.X.",
  },
  {
    title: "Invite a friend",
    detail: "Send a link and play live.",
    settings: CLASSIC,
    seats: [1],
    picture: "..O.X....",
  },
  {
    title: "Gomoku",
    detail: "Five in a row, vs the computer.",
    settings: { size: 15, winLength: 5, exactLength: true, players: WITH_BOT },
    seats: [1],
    picture: "....X.OOX...XO..XO..X....",
  },
];

/** @param {import("./api.js").Api} api */
export function showHome(api) {
  showView(fromTemplate("home"));
  for (const { title, detail, settings, seats, picture } of STARTS) {
    const button = make(
      "button",
      "card start",
      drawPicture(picture),
      title,
      make("span", "quiet", detail),
    );
    button.onclick = () => start(api, { ...settings, timeControl: chosenClock() }, seats);
    byId("starts").append(button);
  }
  setUpForm(api);
  setUpList(api);
}

/** @param {string} marks Row by row. */
function drawPicture(marks) {
  const cells = [...marks].map((mark) => drawMark(make("span", "cell"), ".XO".indexOf(mark), mark));
  const picture = make("span", "picture", ...cells);
  picture.style.setProperty("--size", String(Math.sqrt(marks.length)));
  picture.setAttribute("aria-hidden", "true");
  return picture;
}
