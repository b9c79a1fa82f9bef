"""The README's recipe for playing a friend: `--share`."""

import itertools
import os
import re
import urllib.error

import pytest
from PIL import Image
from playwright.sync_api import expect

from board import begin, confirm, decode_qr_code, expect_status, link, marks, play, press


def share(server):
    """Restarts the server on a terminal, and returns the link that it shows there."""
    server.kill()
    screen, terminal = os.openpty()
    server.start("--share", stdout=terminal)
    os.close(terminal)
    with open(screen, encoding="utf-8") as lines:
        shown = next(line.strip() for line in lines if "#key=" in line)
        code = list(itertools.takewhile(lambda line: "A friend, by link" not in line, lines))
    assert decode_qr_code(as_on_screen(code)) == shown
    # A friend's device would not know the server as loopback.
    return shown.replace("127.0.0.1", "games.test")


def as_on_screen(lines):
    """Draws the lines that are black on white. A character is two dots, one above the other."""
    rows = re.findall("\x1b\\[38;5;16m\x1b\\[48;5;231m([ ▀▄█]+)", "".join(lines))
    is_dark = [character in dark for row in rows for dark in ("▀█", "▄█") for character in row]
    dots = bytes(0 if dot else 255 for dot in is_dark)
    image = Image.frombytes("L", (len(rows[0]), 2 * len(rows)), dots)
    return image.resize((4 * image.width, 4 * image.height), Image.Resampling.NEAREST)


def test_the_host_rules_a_friend_has_one_seat_and_a_stranger_nothing(server, visit):
    host_link = share(server)
    address, key = host_link.split("#key=")
    host = visit(host_link)
    begin(host, "Classic", "by link")
    expect(host.locator("#arbiter")).to_be_visible()
    invitation = link(host, "Link for Player 2")
    assert invitation.startswith(address)
    assert key not in invitation + host.url + (server.folder / "log").read_text()
    game_id = re.search(r"game=(\w+)", invitation)[1]

    friend = visit(invitation)
    play(host, 0, 0)
    play(friend, 1, 1)
    expect(marks(host)).to_have_text(["X", "O"])
    expect(friend.locator("#arbiter")).to_be_hidden()
    expect(friend.locator("#share")).to_be_hidden()
    assert friend.locator("main a[href*='#'], #links input").count() == 0
    in_hosts_seat = visit(invitation.replace("seat=2", "seat=1"), beside=friend)
    play(in_hosts_seat, 2, 2)
    expect(in_hosts_seat.get_by_role("alert")).to_contain_text("Your link does not allow")

    for url in (address, f"{address}#game={game_id}&seat=1"):
        stranger = visit(url)
        expect(stranger.get_by_role("dialog")).to_contain_text("needs its API key")
        stranger.keyboard.press("Escape")
        expect(stranger.locator("[role=gridcell], #games a, #arbiter")).to_have_count(0)
    for rpc in ("ListGames", "CreateGame", "GetGame", "AbortGame", "DeleteGame", "IssueToken"):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            server.call(rpc, credential=None)

    assert share(server) == host_link
    play(host, 0, 1)
    confirm(friend, "Resign")
    expect_status(host, "You win by resignation")


def test_the_hosts_link_also_works_in_a_tab_that_is_asking_for_the_key(server, visit):
    host_link = share(server)
    host = visit(host_link.split("#")[0])
    expect(host.get_by_role("dialog")).to_be_visible()
    host.goto(host_link)
    expect(host.get_by_role("dialog")).to_be_hidden()
    press(host, "Start game")
    expect_status(host, "Your turn")
