// The fields of a form that choose a clock: one of the usual ones, or any other.

import { byId, fromTemplate } from "./dom.js";

/** Puts the fields in the place of the form's `#clock-place`. */
export function addClockFields() {
  byId("clock-place").replaceWith(fromTemplate("clock-fields"));
}

/** @param {HTMLFormElement} form */
export function showClockFields({ clock, minutes, increment, perMove }) {
  byId("other-clock").hidden = clock.value !== "other";
  byId("other-clock").toggleAttribute("disabled", clock.value !== "other");
  const isPerMoveOnly = perMove.valueAsNumber > 0 && !increment.valueAsNumber;
  const isComplete = minutes.valueAsNumber > 0 || isPerMoveOnly;
  minutes.setCustomValidity(isComplete ? "" : "Give the minutes, or only a limit for one move.");
}

/**
 * @param {HTMLFormElement} form
 * @returns {import("./types.js").TimeControl | undefined} Nothing for a game with no clock.
 */
export function chosenClock({ clock, minutes, increment, perMove }) {
  if (!clock.value) return undefined;
  if (clock.value !== "other") return { ...clock.selectedOptions[0].dataset };
  return {
    initial: duration(minutes.valueAsNumber * 60),
    increment: duration(increment.valueAsNumber),
    perMove: duration(perMove.valueAsNumber),
  };
}

/** A duration in JSON. Nothing for 0 or for an empty field. @param {number} seconds */
export function duration(seconds) {
  return seconds ? `${Number(seconds.toFixed(3))}s` : undefined;
}
