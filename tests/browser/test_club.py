"""A club's evening on phones, with no call but the page's own."""

import collections
import csv
import io
import re

from playwright.sync_api import expect

from board import (
    KEY,
    PHONE,
    cell,
    confirm,
    download_results,
    expect_no_sideways_scroll,
    expect_rows,
    expect_status,
    fill_round,
    marks,
    press,
    scan,
    start_round,
    table_rows,
    wait_for_turn,
    words,
)

PAIRINGS = """Friday club, round 1

Board\tBlack\tWhite
1\tAnnabelle Featherstone\tBo
2. Cy - Zoë
3, Ed, Flo
4 Gus vs =1+1
Board 5: Ida - Jo
6\tKit\tLee, Max
"""
BOARDS = [
    ["1", "Annabelle Featherstone", "Bo"],
    ["2", "Cy", "Zoë"],
    ["3", "Ed", "Flo"],
    ["4", "Gus", "=1+1"],
    ["5", "Ida", "Jo"],
    ["6", "Kit", "Lee, Max"],
]
# With a phone's real number of pixels, which the QR codes need.
SCREEN = {**PHONE, "device_scale_factor": 2}
TURN_UP_MS = 60_000


def tap(page, row, col):
    wait_for_turn(page)
    cell(page, row, col).tap()
    cell(page, row, col).tap()


def tile(page, board):
    return page.locator("#boards a").filter(has_text=words(f"Board {board}"))


def points_in(results):
    points = collections.Counter()
    for row in csv.DictReader(io.StringIO(results.decode("utf-8-sig"))):
        for seat in "12":
            share = 0.5 if row["status"] == "draw" else float(row["winner"] == seat)
            points[row[f"user_id_{seat}"]] += share
    return dict(points)


def test_an_evening_from_the_pairings_to_the_results(server, visit):
    server.restart_with_key()
    organiser = visit(f"#key={KEY}", **SCREEN)
    organiser.get_by_role("link", name="Start a round").click()
    fill_round(organiser, PAIRINGS, "Friday club")
    organiser.get_by_label("Clock").select_option("70+30 classical")
    organiser.get_by_label("Minutes to turn up").fill("1")
    expect_rows(organiser, "#understood-boards", BOARDS)
    expect_no_sideways_scroll(organiser)
    start_round(organiser)
    expect(organiser.locator("#slips li")).to_have_count(14)
    expect_no_sideways_scroll(organiser)

    # All but Kit's opponent turn up, and have a minute to do so.
    phones = {}
    for _, black, white in BOARDS:
        for name, col in (black, 7), (white, 0):
            if name != "Lee, Max":
                phones[name] = visit(scan(organiser, name), **SCREEN)
                tap(phones[name], 7, col)
    spectator = visit(scan(organiser, "Spectators"), **SCREEN)
    arbiter = visit(scan(organiser, "Arbiter"), **SCREEN)
    for paper in "A4", "Letter":
        assert len(re.findall(rb"/Type /Page\b", organiser.pdf(format=paper))) == 1

    annabelle, bo = phones["Annabelle Featherstone"], phones["Bo"]
    expect(bo.locator("#rules")).to_contain_text("You play White")
    expect(bo.get_by_role("timer").last).to_have_text("1:10:00")
    for step in 1, 2, 3:
        tap(annabelle, 7, 7 + step)
        tap(bo, 7, step)
    tap(annabelle, 7, 11)
    expect_status(bo, "You lose")
    expect(marks(bo)).to_have_count(9)
    press(phones["Cy"], "Offer draw")
    press(phones["Zoë"], "Accept draw")
    for name in "Ed", "Gus", "Jo":
        confirm(phones[name], "Resign")

    expect(tile(spectator, 3)).to_contain_text(words("Flo wins by resignation"))
    tile(arbiter, 3).click()
    arbiter.get_by_label("Note").fill("Flo's phone rang")
    confirm(arbiter, "Overrule")
    expect_status(phones["Ed"], "You win by decision")
    expect(phones["Ed"].locator("#news")).to_contain_text("The arbiter overruled")

    expect(tile(spectator, 6)).to_contain_text(words("Kit wins by forfeit"), timeout=2 * TURN_UP_MS)
    expect(tile(spectator, 6).locator(".badge")).to_have_text(["Won", "Absent"])
    winners = ["=1+1", "Annabelle Featherstone", "Ed", "Ida", "Kit"]
    losers = ["Bo", "Flo", "Gus", "Jo", "Lee, Max"]
    standings = [
        *([1, name, 1, 1, 0, 0] for name in winners),
        *([6, name, 0.5, 0, 1, 0] for name in ["Cy", "Zoë"]),
        *([8, name, 0, 0, 0, 1] for name in losers),
    ]
    expect_rows(spectator, "#scores", standings)
    expect_no_sideways_scroll(spectator)

    results = download_results(spectator)
    shown = {name: float(points) for _, name, points, *_ in table_rows(spectator, "#scores")}
    shown["'=1+1"] = shown.pop("=1+1")
    assert points_in(results) == shown
    assert results == server.records("--format", "results", "--label", "tournament=Friday club")
