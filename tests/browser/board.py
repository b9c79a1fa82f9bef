"""What a user does and sees. Rows and columns count from 0, as in the API."""

import io
import re

import zxingcpp
from PIL import Image
from playwright.sync_api import expect

KEY = "a-key-for-this-test-only"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def words(pattern):
    """Passes over the invisible marks that the page puts around a name."""
    return re.compile(re.sub(r"(\w+)", "\u2068?\\1\u2069?", pattern))


def cell(page, row, col):
    return page.locator(f"[role=grid] > :nth-child({row + 1}) > :nth-child({col + 1})")


def marks(page):
    return page.locator("[role=gridcell][data-symbol]:not(.pending)")


def wait_for_turn(page):
    expect(page.locator("[role=grid]")).to_have_attribute("aria-readonly", "false")


def play(page, row, col):
    wait_for_turn(page)
    cell(page, row, col).click()


def press(page, name):
    page.locator("button:visible", has_text=name).click()


def begin(page, game, opponent):
    page.get_by_role("radio", name=game).check()
    page.get_by_role("radio", name=opponent).check()
    press(page, "Start game")


def confirm(page, name):
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, name)


def give_key(page):
    page.locator("#key").fill(KEY)
    press(page, "Continue")
    return page


def expect_status(page, text):
    expect(page.locator("h1")).to_have_text(words(f"^{text}$"))


def link(page, title):
    return page.get_by_label(words(title)).first.input_value()


def table_rows(page, selector):
    """The text of each cell, without the invisible marks around a name."""
    rows = page.locator(f"{selector} tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )
    return [[re.sub("[\u2068\u2069]", "", text) for text in row] for row in rows]


def expect_rows(page, selector, rows):
    cells = [re.compile(f"^\u2068?{re.escape(str(text))}\u2069?$") for row in rows for text in row]
    expect(page.locator(f"{selector} td")).to_have_text(cells)


def download_results(page):
    with page.expect_download() as download:
        press(page, "Download results")
    return download.value.path().read_bytes()


def decode_qr_code(image):
    [code] = zxingcpp.read_barcodes(image)
    return code.text


def scan(sheet, name):
    """The link in a slip's QR code, read from the pixels on the screen."""
    code = sheet.get_by_alt_text(re.compile(f"^QR code for \u2068?{re.escape(name)}"))
    return decode_qr_code(Image.open(io.BytesIO(code.screenshot())))


def fill_round(page, pairings, tournament="cup"):
    page.get_by_label("Tournament").fill(tournament)
    page.get_by_label("Pairings").fill(pairings)


def start_round(page):
    """Returns once the sheet is whole."""
    press(page, "Start round")
    expect(page.locator("#print")).to_have_attribute("aria-disabled", "false")


def expect_no_sideways_scroll(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def lose_reply(route):
    route.fetch()
    route.abort()
