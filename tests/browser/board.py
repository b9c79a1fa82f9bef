"""What a user does and sees. Rows and columns count from 0, as in the API."""

import re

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
