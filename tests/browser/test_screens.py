import re

import pytest
from playwright.sync_api import expect

from board import PHONE, begin, cell, expect_status, marks, play, press, wait_for_turn


def test_a_phone_shows_the_whole_board_and_never_scrolls_sideways(visit):
    page = visit(**PHONE)
    page.get_by_role("radio", name="Your own rules").check()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    begin(page, "Classic", "this device")
    wait_for_turn(page)
    expect(cell(page, 2, 2)).to_be_in_viewport(ratio=0.95)
    cell(page, 2, 2).tap()
    expect_status(page, "Player 2 to move")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_largest_board_scrolls_zooms_and_redraws_only_what_changed(server, visit):
    server.call("CreateGame", gameId="g", size=100, winLength=5)
    page = visit("#game=g&seat=1")
    play(page, 50, 50)
    expect(marks(page)).to_have_count(1)
    # Or the board would scroll under the pointer, which marks the cell that it lands on.
    page.mouse.move(0, 0)
    page.evaluate("""() => {
        window.touched = new Set();
        new MutationObserver((changes) => changes.forEach(({ target }) => touched.add(target)))
            .observe(document.querySelector("[role=grid]"),
                     { subtree: true, attributes: true, childList: true });
    }""")
    server.call("Move", gameId="g", player=2, row=99, col=99)
    expect(marks(page)).to_have_count(2)
    # The grid, the new mark and the one before it.
    assert page.evaluate("touched.size") == 3
    expect(cell(page, 99, 99)).to_be_in_viewport()
    expect(cell(page, 0, 0)).not_to_be_in_viewport()
    press(page, "Whole board")
    expect(cell(page, 0, 0)).to_be_in_viewport()
    expect(cell(page, 99, 99)).to_be_in_viewport()


@pytest.mark.parametrize("size", [(320, 568), (375, 667), (412, 780), (568, 320), (844, 390)])
def test_gomoku_and_both_clocks_fit_a_phone_and_the_board_never_moves(server, visit, size):
    players = [{"userId": "a name that is far too long for any phone"}, {}]
    rules = {"size": 15, "winLength": 5, "timeControl": {"initial": "600s"}}
    server.call("CreateGame", gameId="g", players=players, **rules)
    viewport = dict(zip(("width", "height"), size, strict=True))
    page = visit("#game=g&seat=1", **{**PHONE, "viewport": viewport})
    expect(page.locator("#share h2")).to_have_text("Waiting for your friend's first move")
    board = page.locator("[role=grid]")
    place = board.bounding_box()

    def expect_all_in_place():
        for part in [board, *page.get_by_role("timer").all()]:
            expect(part).to_be_in_viewport(ratio=0.99)
        assert board.bounding_box() == place
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]

    wait_for_turn(page)
    for row, col, name in (7, 6, "G8"), (7, 7, "H8"):
        cell(page, row, col).tap()
        expect(page.locator("#news")).to_contain_text(f"Tap {name} again")
        expect_all_in_place()
    assert server.call("GetGame", gameId="g")["game"]["version"] == 1
    cell(page, 7, 7).tap()
    expect(marks(page)).to_have_count(1)
    for rpc, fields, news in [
        ("Move", {"player": 2, "row": 0, "col": 0}, "^$"),
        ("OfferDraw", {"player": 2}, "offered"),
        ("Arbitrate", {"ruling": {"pause": {}, "note": "long " * 50}}, "paused"),
        ("Resign", {"player": 2}, "resigned"),
    ]:
        server.call(rpc, gameId="g", **fields)
        expect(page.locator("#news")).to_have_text(re.compile(news))
        expect_all_in_place()

    for ruler, axis, extent in ("#rows", "x", "width"), ("#columns", "y", "height"):
        number = page.locator(f"{ruler} span").last.bounding_box()
        assert number[axis] + number[extent] <= place[axis] + 0.5


def test_a_small_phone_shows_the_invitation_below_the_board(visit):
    page = visit(**{**PHONE, "viewport": {"width": 375, "height": 667}})
    begin(page, "Classic", "by link")
    expect(page.get_by_label("Link for Player 2")).to_be_in_viewport(ratio=1)
