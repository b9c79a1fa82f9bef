// How a player's mark looks.

/** The hue of each seat's colour. */
const HUES = [30, 245, 150, 310, 80, 195, 355, 275, 120, 55, 220, 330, 170, 100, 10, 290];

/**
 * @param {HTMLElement | SVGElement} element
 * @param {number} seat
 */
export function applySeatColour(element, seat) {
  element.style.setProperty("--hue", String(HUES[seat - 1]));
}

/**
 * @param {HTMLElement} cell
 * @param {number} seat 0 clears the cell.
 * @param {string} symbol
 */
export function drawMark(cell, seat, symbol) {
  cell.textContent = seat ? symbol : "";
  if (seat) {
    cell.dataset.symbol = symbol;
    applySeatColour(cell, seat);
  } else {
    delete cell.dataset.symbol;
  }
  return cell;
}
