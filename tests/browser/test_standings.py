"""A tournament's standings, and its results as a file."""

from playwright.sync_api import expect

from board import download_results, expect_rows, expect_status, give_key, link, words

ROUND_1 = "#label=tournament=cup&label=round=1"


def create(server, game_id, number, *names, labels=None, **settings):
    labels = {"tournament": "cup", "round": str(number), **(labels or {})}
    players = [{"userId": name} for name in names]
    server.call("CreateGame", gameId=game_id, labels=labels, players=players, **settings)


def test_standings_count_every_round_of_the_tournament_live(server, visit):
    server.restart_with_key()
    create(server, "a", 1, "ann", "bob")
    create(server, "b", 1, "cy", "<b>di</b>")
    create(server, "elsewhere", 1, "ann", "zed", labels={"tournament": "other"})
    server.call("Resign", gameId="elsewhere", player=2)
    page = visit(link(give_key(visit(ROUND_1)), "Link to watch"))
    server.call("Resign", gameId="a", player=2)
    server.call("EndGame", gameId="b", winner=0)
    expect(page.locator("#news")).to_have_text("0 in progress, 2 finished")

    create(server, "c", 2, "ann", "cy")
    create(server, "d", 2, "bob", "a typing slip")
    server.call("Move", gameId="c", player=1, row=0, col=0)
    server.call("Resign", gameId="c", player=1)
    server.call("AbortGame", gameId="d")
    standings = [
        [1, "cy", 1.5, 1, 1, 0],
        [2, "ann", 1, 1, 0, 1],
        [3, "<b>di</b>", 0.5, 0, 1, 0],
        [4, "bob", 0, 0, 0, 1],
    ]
    expect_rows(page, "#scores", standings)
    expect(page.locator("#boards > li")).to_have_count(2)
    page.get_by_role("link", name=words("Round 2")).click()
    expect_status(page, "cup, round 2")
    expect_rows(page, "#scores", standings)

    token = server.call("IssueToken", labels={"tournament": "cup", "round": "1"})["token"]
    one_round = visit(f"{ROUND_1}&token={token}")
    expect(one_round.locator("#standings-scope")).to_have_text(words("cup, round 1"))
    expect(one_round.locator("#scores td:nth-child(1)")).to_have_text(["1", "2", "2", "4"])


def test_the_download_is_what_records_writes(server, visit):
    def expect_same_file():
        expected = server.records("--format", "results", "--label", "tournament=cup")
        assert download_results(page) == expected
        return expected

    create(server, "-formulas", 1, "=1+1", " @SUM(A1)", "\t1", "x", size=4)
    create(server, "numbers", 1, "007", "1e5", "NaN", "1.", ".", "0x1", "1_0", size=4)
    create(server, "quotes", 2, 'a "b", c', "line\r\nbreak", labels={"constructor": "+1", "9": "Z"})
    create(server, "taken-back", 2, "ann", "", opening=[{"row": 1, "col": 1}])
    server.call("Move", gameId="taken-back", player=2, row=0, col=0)
    server.rule("taken-back", takeBack={"moves": 1}, note="not the result's note")
    server.call("EndGame", gameId="quotes", winner=2, note="-by decision")
    server.call("EndGame", gameId="numbers", winner=1, note="overruled below")
    server.rule("numbers", overrule={"annul": True}, note="void")
    create(server, "slow", 3, "ann", "bob", moveTimeout="2s")
    server.rule("slow", warn={"player": 1}, note="warned")
    page = visit("#label=tournament=cup")
    expect(page.locator("#news")).to_have_text("2 in progress, 3 finished")
    assert b'"warned"' in expect_same_file()

    create(server, "accents", 3, "Zoë", "\x85=1")
    assert expect_same_file().startswith("\ufeff".encode())
