"""Every board of a round on one page."""

import re

import pytest
from playwright.sync_api import expect

from board import PHONE, expect_status, give_key, link, words


def game(number, value="1"):
    return {
        "gameId": f"board-{number}",
        "labels": {"round": value},
        "players": [{"userId": f"black{number}"}, {"userId": f"white{number}"}],
        "timeControl": {"initial": "600s"},
    }


def tile(page, number):
    return page.locator(f"#boards a:has(> :text-is('board-{number}'))")


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_a_rounds_token_shows_every_board_live_over_one_stream(server, visit, screen):
    server.restart_with_key()
    server.call("BatchCreateGames", games=[*map(game, range(1, 11)), game(99, "2")])
    organiser = give_key(visit("#label=round=1"))
    page = visit("about:blank", **screen)
    streams = []
    page.on("request", lambda request: "/Watch" in request.url and streams.append(request.url))
    page.goto(link(organiser, "Link to watch"))
    expect_status(page, "Round 1")
    expect(page.locator("#boards > li")).to_have_count(10)

    for turn, (row, col) in enumerate([(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)]):
        for number in [1, 2] if turn < 3 else [1]:
            server.call("Move", gameId=f"board-{number}", player=turn % 2 + 1, row=row, col=col)
    expect(tile(page, 1)).to_contain_text(words("black1 wins"))
    expect(tile(page, 1).locator(".badge")).to_have_text(["Won", ""])
    expect(tile(page, 1).locator("[aria-current=true]")).to_have_count(0)
    expect(tile(page, 2).locator("[aria-current=true]")).to_contain_text("white2")
    is_whole = "names => names.every((name) => name.scrollWidth <= name.clientWidth)"
    assert page.locator("#boards .name").evaluate_all(is_whole)
    expect(tile(page, 1).locator("rect")).to_have_count(3)
    expect(tile(page, 2).locator(".mark")).to_have_count(3)
    ruling = {"takeBack": {"moves": 2}, "note": "<b>a slip</b>"}
    server.call("Arbitrate", gameId="board-2", ruling=ruling, expectedVersion=4)
    expect(tile(page, 2).locator(".mark")).to_have_count(1)
    expect(tile(page, 2)).to_contain_text("<b>a slip</b>")
    expect(tile(page, 3).get_by_role("timer")).to_have_text([re.compile(r"9:\d\d"), "10:00"])
    server.call("Arbitrate", gameId="board-1", ruling={"overrule": {"winner": 2}})
    expect(tile(page, 1)).to_contain_text(words("white1 wins by decision"))
    server.call("CreateGame", **game(11))
    expect(page.locator("#news")).to_have_text("10 in progress, 1 finished")
    assert len(streams) == 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    tile(page, 2).click()
    expect_status(page, "white2 to move")


def test_a_round_goes_on_after_a_restart_and_drops_a_deleted_game(server, visit):
    value = "a&b=c d+é"
    server.call("BatchCreateGames", games=[game(1, value), game(2, value)])
    page = visit("#game=board-1")
    page.locator("#rounds a").click()
    expect(page.locator("#boards > li")).to_have_count(2)
    server.kill()
    expect(page.locator("#news")).to_contain_text("No connection to the server")
    server.start()
    server.call("Move", gameId="board-1", player=1, row=0, col=0)
    expect(tile(page, 1).locator(".mark")).to_have_count(1)
    server.call("DeleteGame", gameId="board-2")
    expect(page.locator("#news")).to_have_text("1 in progress, 0 finished")


def test_a_long_round_shows_its_newest_games_first_and_a_bad_link_is_explained(server, visit):
    server.call("BatchCreateGames", games=[game(number) for number in range(201)])
    page = visit("#label=round=1")
    expect(page.locator("#boards > li")).to_have_count(200)
    page.get_by_text("Show older games").click()
    expect(page.locator("#boards > li")).to_have_count(201)
    page.goto("#label=round")
    expect_status(page, "This round cannot be shown")
    expect(page.locator("main")).to_contain_text("The round's name in this link")
