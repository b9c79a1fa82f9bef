"""An evening with two players and an arbiter."""

import re

import pytest
from playwright.sync_api import expect

from board import PHONE, confirm, expect_status, give_key, link, marks, play, press, words

PLAYERS = [{"userId": "ann"}, {"userId": "bob"}]


def seat_link(arbiter, seat, name, button="Show link"):
    arbiter.locator("#subject").select_option(str(seat))
    press(arbiter, button)
    return link(arbiter, f"Link for {name}")


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_an_arbiter_gives_every_ruling_and_the_players_see_it(server, visit, screen):
    server.restart_with_key()
    server.call("CreateGame", gameId="g", players=PLAYERS, timeControl={"initial": "600s"})
    arbiter = give_key(visit("#game=g", **screen))
    ann = visit(seat_link(arbiter, 1, "ann"), **screen)
    bob = visit(seat_link(arbiter, 2, "bob"), **screen)
    play(ann, 0, 0)
    expect(ann.locator("#arbiter")).to_be_hidden()

    def everyone_sees(news):
        for page in ann, bob, arbiter:
            expect(page.locator("#news")).to_have_text(words(news))

    arbiter.get_by_label("Note").fill("a slip")
    press(arbiter, "Pause")
    everyone_sees("paused the game. Note: a slip")
    arbiter.get_by_label("Moves").fill("2")
    press(arbiter, "Take back")
    expect(arbiter.get_by_role("alert")).to_contain_text("The number of moves is 2, and")
    arbiter.get_by_label("Moves").fill("1")
    press(arbiter, "Take back")
    everyone_sees("took a move back.$")
    expect(marks(bob)).to_have_count(0)
    arbiter.get_by_label("Seconds").fill("3600")
    arbiter.get_by_role("button", name="Give").dblclick()
    everyone_sees("gave 3600 s to bob")
    expect(ann.get_by_role("timer").last).to_have_text(re.compile(r"1:(09|10):\d\d"))
    new_link = seat_link(arbiter, 1, "ann", "Replace link")
    press(arbiter, "Resume")

    for page in ann, visit(ann.url):
        expect_status(page, "This game cannot be shown")
        expect(page).to_have_title("This game cannot be shown · tictactoe")
        expect(page.locator("main")).to_contain_text("ask for the new one")
    ann.goto(new_link)
    expect(ann.get_by_role("alert")).to_be_empty()
    play(ann, 2, 2)
    expect(marks(bob)).to_have_text(["X"])
    confirm(arbiter, "End game")
    expect_status(bob, "You lose by decision")
    arbiter.get_by_label("Result").select_option("A draw")
    arbiter.get_by_label("Note").fill("on appeal")
    confirm(arbiter, "Overrule")
    everyone_sees("overruled the result. Note: on appeal")
    expect_status(bob, "A draw by decision")
    expect(arbiter.locator("#pause")).to_be_hidden()
    arbiter.get_by_label("Note").fill("wrong seats")
    confirm(arbiter, "Annul result")
    everyone_sees("annulled the result. Note: wrong seats")
    expect_status(bob, "Annulled")
    expect(arbiter.locator("#abort")).to_be_hidden()


def test_a_pause_holds_although_a_move_came_first(server, visit):
    server.call("CreateGame", gameId="g")
    arbiter = visit("#game=g")
    arbiter.get_by_text("Arbiter", exact=True).click()

    def move_first(route):
        server.call("Move", gameId="g", player=1, row=0, col=0)
        route.continue_()

    arbiter.route("**/Arbitrate", move_first, times=1)
    press(arbiter, "Pause")
    expect_status(arbiter, "Paused")
    expect(marks(arbiter)).to_have_count(1)
