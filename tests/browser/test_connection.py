"""Many windows, and a server that goes away."""

import re
import time
from signal import SIGCONT, SIGSTOP

import pytest
from playwright.sync_api import expect

from board import begin, expect_status, marks, play, wait_for_turn


def test_no_number_of_windows_holds_up_a_move_and_each_stays_live(server, visit):
    server.call("BatchCreateGames", games=[{"gameId": f"g{n}"} for n in range(10)])
    player = visit("#game=g0&seat=1")
    wait_for_turn(player)
    watchers = [visit(f"#game=g{n}", beside=player) for n in range(10)]
    for watcher in watchers:
        expect(watcher.locator("#step")).to_have_text("Move 0 of 0")
    play(player, 1, 1)
    expect(marks(player)).to_have_text(["X"])
    for n in range(1, 10):
        server.call("Move", gameId=f"g{n}", player=1, row=0, col=0)
    for watcher in watchers:
        expect(marks(watcher)).to_have_text(["X"])
    server.call("Resign", gameId="g0", player=2)
    expect_status(player, "You win by resignation")


@pytest.mark.parametrize("limit", [{"timeControl": {"initial": "600s"}}, {"moveTimeout": "600s"}])
def test_the_clocks_stand_still_while_the_server_says_that_it_fails(server, visit, limit):
    server.call("CreateGame", gameId="g", **limit)
    page = visit("#game=g&seat=1")
    wait_for_turn(page)
    database = server.folder / "tictactoe.db"
    moved = database.rename(server.folder / "moved")
    expect(page.locator("#news")).to_contain_text("this time is not charged")
    clock = page.get_by_role("timer").first
    stopped = clock.text_content()
    page.wait_for_timeout(2500)
    assert clock.text_content() == stopped
    moved.rename(database)
    expect(page.locator("#news")).not_to_contain_text("away")
    expect(clock).not_to_have_text(stopped)


@pytest.mark.parametrize("fault", ["own network", "killed", "frozen"])
def test_with_no_answer_the_page_does_not_promise_that_the_clock_stands(server, visit, fault):
    server.call("CreateGame", gameId="g", timeControl={"initial": "600s"})
    page = visit("#game=g&seat=1")
    wait_for_turn(page)
    begin_fault, end_fault = {
        "own network": (lambda: page.route("**/*", lambda it: it.abort()), page.unroute_all),
        "killed": (server.kill, server.start),
        "frozen": (
            lambda: server.process.send_signal(SIGSTOP),
            lambda: server.process.send_signal(SIGCONT),
        ),
    }[fault]
    begin_fault()
    expect(page.locator("#news")).to_contain_text("The clock runs on")
    clock = page.get_by_role("timer").first
    expect(clock).not_to_have_text(clock.text_content())
    end_fault()
    expect(page.locator("#news")).not_to_contain_text("No connection")
    expect(page.get_by_role("timer").last).to_have_text("10:00")


def test_the_clocks_are_right_on_a_device_whose_own_is_wrong(server, visit):
    page = visit()
    page.clock.install(time=time.time() + 3600)
    server.call("CreateGame", gameId="g", timeControl={"perMove": "600s"})
    page.goto("#game=g")
    expect(page.get_by_role("timer").first).to_have_text(re.compile(r"^9:[3-5]\d$"))


def test_friends_play_over_plain_http_with_a_copied_link(server, visit):
    server.kill()
    server.start("--allow-host", "games.test")
    host = visit(server.url.replace("127.0.0.1", "games.test"))
    assert not host.evaluate("isSecureContext")
    begin(host, "Gomoku", "by link")
    host.get_by_role("button", name="Copy").first.click()
    host.get_by_text("Arbiter", exact=True).click()
    host.get_by_label("Note").press("Control+V")
    friend = visit(host.get_by_label("Note").input_value())
    play(host, 7, 7)
    play(friend, 7, 8)
    expect(marks(host)).to_have_text(["Black", "White"])
