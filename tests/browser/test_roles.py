"""The page offers what its credential allows, and an arbiter's link runs a round."""

import pytest
from playwright.sync_api import expect

from board import KEY, PHONE, confirm, expect_status, link, marks, play, press, scan, words

KEYS = {"admin": KEY, "play": f"{KEY}-play", "read": f"{KEY}-read"}
ROUND = {"event": "spring é", "round": "1"}


@pytest.fixture
def server(server):
    lines = [f"{key} name={role}-key role={role}\n" for role, key in KEYS.items()]
    (server.folder / "keys").write_text("".join(lines))
    server.kill()
    server.start("--api-key-file", "keys")
    for number in 1, 2:
        players = [{"userId": f"black{number}"}, {"userId": f"white{number}"}]
        server.call("CreateGame", gameId=f"board-{number}", labels=ROUND, players=players)
    return server


def offered(page, controls):
    return [name for name in controls if page.locator(f"#{name}").is_visible()]


@pytest.mark.parametrize(
    ("role", "on_game", "on_round"),
    [
        ("read", [], []),
        ("play", ["new-game", "resign", "share"], ["new-game", "to-sheet"]),
        ("admin", ["new-game", "resign", "share", "arbiter"], ["new-game", "to-sheet"]),
    ],
)
def test_a_key_is_offered_what_its_role_allows(server, visit, role, on_game, on_round):
    page = visit(f"#key={KEYS[role]}")
    refused = []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    expect(page.locator("#games li")).to_have_count(2)
    expect(page.locator("#start")).to_have_count(0 if role == "read" else 1)

    page.goto("#game=board-1&seat=1")
    expect_status(page, "black1 to move" if role == "read" else "Your turn")
    expect(page.locator("#links input")).to_have_count(0 if role == "read" else 2)
    assert offered(page, ["new-game", "resign", "share", "arbiter"]) == on_game

    page.goto("#label=round=1")
    expect(page.locator("#boards > li")).to_have_count(2)
    expect(page.locator("#links input")).to_have_count(0 if role == "read" else 1)
    assert offered(page, ["new-game", "to-sheet"]) == on_round
    page.goto("#label=round=1&sheet")
    slips = {"read": 0, "play": 5, "admin": 6}[role]
    expect_status(page, "Round 1" if slips else "This round cannot be shown")
    expect(page.locator("#slips li")).to_have_count(slips)
    assert refused == []


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_an_arbiters_link_runs_a_round(server, visit, screen):
    organiser = visit(f"#key={KEY}", **screen)
    organiser.goto("#label=event=spring%20%C3%A9&label=round=1")
    organiser.get_by_text("Sheet to print").click()
    organiser.get_by_label("The arbiter's name").fill("<b>ann</b>")
    arbiter = visit(scan(organiser, "Arbiter \u2068<b>ann"), **screen)
    organiser.get_by_text("Boards and standings").click()
    assert organiser.evaluate("document.documentElement.scrollWidth <= innerWidth")

    arbiter.get_by_text("board-1").click()
    press(arbiter, "Show link")
    player = visit(link(arbiter, "Link for black1"), **screen)
    play(player, 0, 0)
    expect(marks(arbiter)).to_have_count(1)
    assert offered(arbiter, ["new-game", "resign", "share", "arbiter"]) == ["arbiter"]
    press(arbiter, "Take back")
    expect(player.locator("#news")).to_have_text(
        "The arbiter \u2068<b>ann</b>\u2069 took a move back."
    )
    confirm(arbiter, "End game")
    expect_status(player, "You win by decision")

    arbiter.locator("#rounds a").click()
    arbiter.get_by_text("board-2").click()
    confirm(arbiter, "Abort game")
    expect(arbiter.locator("#news")).to_contain_text("aborted by \u2068<b>ann</b>")
    expect(organiser.locator("#news")).to_have_text("0 in progress, 2 finished")


def test_a_watcher_is_told_who_deleted_the_game(server, visit):
    page = visit(f"#key={KEYS['read']}")
    with page.expect_response("**/WatchGame"):
        page.goto("#game=board-1")
    server.call("DeleteGame", gameId="board-1")
    expect(page.locator("main")).to_contain_text(words("deleted by admin-key"))
