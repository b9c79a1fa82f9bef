"""Gomoku has stones and lettered columns, and every other game has marks."""

import pytest
from playwright.sync_api import expect

from board import cell, expect_status, marks, play


def numbers(page):
    return marks(page).evaluate_all("stones => stones.map((stone) => stone.dataset.move ?? '')")


def test_black_moves_first_and_stones_are_numbered_in_review(server, visit):
    server.call("CreateGame", gameId="g", size=15, winLength=5, firstPlayer=2)
    page = visit("#game=g&seat=1&seat=2")
    for row, col in (7, 7), (0, 14), (8, 0):
        play(page, row, col)
    expect(marks(page)).to_have_text(["White", "Black", "Black"])
    expect(cell(page, 7, 7)).to_have_attribute("aria-label", "H8, Black")
    expect(page.locator("#event")).to_have_text("Player 2 played A9.")
    expect(page.locator("#columns")).to_have_text("ABCDEFGHIJKLMNO")
    assert numbers(page) == ["", "", ""]

    page.get_by_label("Step back").click()
    assert numbers(page) == ["2", "1"]
    page.get_by_label("Step forward").click()
    assert numbers(page) == ["", "", ""]
    server.call("Resign", gameId="g", player=1)
    expect_status(page, "Player 2 wins by resignation")
    assert numbers(page) == ["2", "1", "3"]


@pytest.mark.parametrize(
    ("rules", "mark"),
    [
        ({"size": 5}, "X"),
        ({"size": 15, "winLength": 4}, "X"),
        ({"size": 15, "winLength": 5, "players": [{}, {}, {}]}, "X"),
        ({"size": 15, "winLength": 5, "players": [{"symbol": "🦀"}, {}]}, "🦀"),
    ],
)
def test_other_games_keep_their_marks(server, visit, rules, mark):
    server.call("CreateGame", gameId="g", opening=[{"row": 0, "col": 1}], **rules)
    page = visit("#game=g")
    expect(cell(page, 0, 1)).to_have_attribute("aria-label", f"row 1, column 2, {mark}")
