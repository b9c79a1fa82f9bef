"""Pairings as people paste them, and the round that they make."""

from playwright.sync_api import expect

from board import expect_rows, expect_status, fill_round, lose_reply, start_round, table_rows, words

BOARDS = [["1", "Ann Lee", "Bo"], ["2", "Zoë O'Neil-Ray", "Di"]]
SPELLINGS = [
    "Ann Lee - Bo\nZoë O'Neil-Ray - Di",
    "Ann Lee\tBo\r\nZoë O'Neil-Ray\tDi\r\n",
    "Ann Lee,Bo\nZoë O'Neil-Ray, Di",
    "Ann Lee;Bo;;\nZoë O'Neil-Ray;Di;;\n;;;",
    "Ann Lee vs Bo\n\n\nZoë O'Neil-Ray VS. Di",
    "\ufeff Ann\u00a0 Lee \u2013 Bo\u200b \nZoe\u0308 O'Neil-Ray\u00a0\u2014\u00a0Di",
    "1. Ann Lee - Bo\n2) Zoë O'Neil-Ray v Di",
    "Board 1: Ann Lee, Bo\n#2 Zoë O'Neil-Ray\tDi",
    "1 Ann Lee - Bo\nZoë O'Neil-Ray - Di",
    '"Board","Black","White"\n"1","Ann Lee","Bo"\n"2","Zoë O\'Neil-Ray","Di"',
    "Friday club\t\t\n\t\t\nPlayer 1\tPlayer 2\nAnn Lee\tBo\nZoë O'Neil-Ray\tDi",
    "Friday club - Round 3\n=========\nAnn Lee - Bo\nZoë O'Neil-Ray - Di",
    "Friday club, spring\n1\tAnn Lee\tBo\n2\tZoë O'Neil-Ray\tDi",
    "Club, 12.03.2026\nAnn Lee,-,Bo\nZoë O'Neil-Ray,vs,Di",
    "Bo.\tNo.\tName\tRtg\tPts.\tResult\tPts.\tName\tRtg\tNo.\n"
    "1\t3\tAnn Lee\t1850\t2½\t\t2\tBo\t1700\t7\n2\t1\tZoë O'Neil-Ray\t0\t1,5\t½ - ½\t1\tDi\t0\t4",
    "  1  Ann Lee (2.5)          1-0   Bo (2)\n  2  Zoë O'Neil-Ray [1850]   -    Di [0]",
    "| No | Black | White |\n|---|---|---|\n| 1 | Ann Lee | Bo |\n| 2 | Zoë O'Neil-Ray | Di |",
    "12 March 2026\nGame 1: Ann Lee\u2013Bo\n(2) Zoë O'Neil-Ray 0.5-0.5 Di",
    "Black player\tWhite player\nGM\tAnn Lee\tCZE\t___\tBo\t3k\n* Zoë O'Neil-Ray\t+/-\tDi",
    "- Ann Lee - Bo 1-0\n• Zoë O'Neil-Ray 0 : 1 Di",
]
BYE = "A bye, which counts as a win"
OTHER_LISTS = {
    "Lee, Ann - Ray, Bo": [["1", "Lee, Ann", "Ray, Bo"]],
    '"Lee, Ann","Bo ""B"" Ray"': [["1", "Lee, Ann", 'Bo "B" Ray']],
    "7 a - b\n9 c - d": [["7", "a", "b"], ["9", "c", "d"]],
    "Player 1 - Player 2\nPlayer 3 - Player 4": [
        ["1", "Player 1", "Player 2"],
        ["2", "Player 3", "Player 4"],
    ],
    "=1+1 - <b>x</b>\n山田 - علي": [["1", "=1+1", "<b>x</b>"], ["2", "山田", "علي"]],
    "a - BYE\n(bye)\tb\nc (bye)\nBye: d\ne has a bye\nf\t0\t1\t-bye-": [
        [str(board), name, BYE] for board, name in enumerate("abcdef", 1)
    ],
}
UNCLEAR = {
    "a - b\nc": "Line 2: “c” needs two names",
    "a -\nc - d": "Line 1: “a -” needs two names",
    "1\ta\t1850\n2\tc\td": "Line 1: “1 a 1850” needs two names",
    "a-b": "Line 1: “a-b” needs two names",
    "Lee, Ann, Ray, Bo\nc, d": "Line 1: “Lee, Ann, Ray, Bo” has too many names",
    "Lee, Ann - Ray, Bo\n\nRay, Cy": "Line 3: “Ray, Cy” may be one name or two",
    "Club - Friday\n\na - b\nc - d": "Line 1: “Club - Friday” may be a title or a pairing",
    "a - b\nRound 2 - evening\nc - d": "Line 2: “Round 2 - evening” has a title",
    "Club, spring\na - b\nc - d": "Line 1: “Club, spring” may be a title or a pairing",
    "Ann-Bo\nc - d": "Line 1: “Ann-Bo” needs two names",
    "Ann Lee  Bo Ray\nc - d": "Line 1: “Ann Lee Bo Ray” needs two names",
    "Round 1: Ann - Bo\nc - d": "Line 1: “Round 1: Ann - Bo” has a title",
    "a\t0\tnot paired": "Line 1: “a 0 not paired” is no game",
    "a\t½\tbye": "Line 1: “a ½ bye” is no game",
    "a - half-point bye": "Line 1: “a - half-point bye” is no game",
    "a\t#N/A": "Line 1: “a #N/A” is no game",
    "Bye: a, b": "Line 1: “Bye: a, b” is no game",
    "a - b\nc - A": "Line 2: “c - A” has A, who is on line 1 too",
    "a - a": "Line 1: “a - a” has the same name twice",
    "1 a - b\n1 c - d": "Line 2: “1 c - d” needs a board number above 1",
    "a - b\n50 cents - d": "Line 2: “50 cents - d” begins with 50, but is board 2",
    "é" * 65 + " - b": "has a name of over 128 bytes",
    "a - b\n" + '"' * 100_000: "Line 2: a line may have only 500 characters",
    "\n" * 1000: "Line 1001: the text may have only 1000 lines",
    "\n".join(f"a{n} - b{n}" for n in range(201)): "Line 201: “a200 - b200” is one too many",
}


def open_form(visit):
    page = visit("#new-round")
    expect_status(page, "Start a round")
    return page


def games(server):
    return server.call("ListGames").get("games", [])


def test_pairings_are_understood_however_they_are_written(visit):
    page = open_form(visit)
    for text, boards in {**dict.fromkeys(SPELLINGS, BOARDS), **OTHER_LISTS}.items():
        page.get_by_label("Pairings").fill(text)
        assert page.locator("#unclear").text_content() == "", text
        assert table_rows(page, "#understood-boards") == boards, text
    page.get_by_label("Pairings").fill("Friday club\nWhite\tBlack\na\tb")
    expect(page.locator("#skipped li")).to_contain_text(["“Friday club” is left out", "Line 2"])
    expect_rows(page, "#understood-boards", [[1, "b", "a"]])
    page.get_by_label("Game").select_option("Tic-tac-toe")
    expect_rows(page, "#understood-boards", [[1, "a", "b"]])


def test_an_unclear_line_is_named_and_nothing_is_made(server, visit):
    page = open_form(visit)
    for text, message in UNCLEAR.items():
        fill_round(page, text)
        expect(page.locator("#unclear li")).to_have_count(1)
        expect(page.locator("#unclear")).to_contain_text(message)
    page.get_by_label("Tournament").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Line 201")
    assert games(server) == []


def test_sending_a_round_twice_makes_one_and_other_pairings_make_the_next(server, visit):
    page, stale = open_form(visit), open_form(visit)
    for form in page, stale:
        fill_round(form, "a - b\nc - d\ne - bye")
    page.route("**/BatchCreateGames", lose_reply, times=1)
    start_round(page)
    start_round(stale)
    page.go_back()
    page.get_by_label("Pairings").fill("1. a vs b\n2. c vs d\n3. e vs bye\n4. late vs comer")
    expect(page.get_by_text("Started")).to_have_count(3)
    start_round(page)
    expect_status(page, "cup, round 1")
    expect(page.locator("#slips li")).to_have_count(8)
    expect(page.get_by_text("This server has no API key")).to_be_visible()
    assert sorted(game["labels"]["board"] for game in games(server)) == ["1", "2", "3", "4"]

    page.get_by_text("Boards and standings").click()
    expect(page.locator("#boards")).to_contain_text(words("e has a bye"))
    expect_rows(page, "#scores > :first-child", [[1, "e", 1, 1, 0, 0]])
    page.get_by_text("Next round").click()
    page.get_by_label("Pairings").fill("b - c\nd - A")
    expect(page.locator("#unclear")).to_contain_text("round 1 already has")
    for game in server.call("ListGames", status="GAME_STATUS_IN_PROGRESS")["games"]:
        server.call("EndGame", gameId=game["gameId"], winner=0)
    page.reload()
    page.get_by_label("Pairings").fill("b - c\nd - A")
    expect(page.locator("td:has(.badge)")).to_have_text(["\u2068A\u2069New name"])
    start_round(page)
    expect_status(page, "cup, round 2")


def test_a_mistaken_board_is_replaced_only_once_its_game_is_aborted(server, visit):
    page = open_form(visit)
    fill_round(page, "a - b\nc - typo")
    start_round(page)
    page.go_back()
    page.get_by_label("Pairings").fill("a - b\nc - d")
    expect(page.locator("#unclear")).to_have_text(words("Line 2: round 1 already has c – typo"))
    page.get_by_label("Clock").select_option("5+3 blitz")
    expect(page.locator("#unclear li").first).to_contain_text("this game with other settings")
    page.get_by_label("Clock").select_option("10+10 rapid")

    server.call("AbortGame", gameId=games(server)[0]["gameId"])
    page.get_by_label("Tournament").press("Enter")
    expect(page.locator("#slips h2")).to_contain_text(["a", "b", "c", "d", "Spectators"])
    assert len(games(server)) == 3


def test_a_round_whose_games_were_aborted_or_deleted_starts_again(server, visit):
    page = open_form(visit)
    fill_round(page, "a - b\nc - d\ne - bye")
    start_round(page)
    bye, deleted, aborted = (game["gameId"] for game in games(server))
    server.call("DeleteGame", gameId=deleted)
    server.call("AbortGame", gameId=aborted)
    for badges in ["Replay", "Started"], ["Started"] * 3:
        page.go_back()
        page.get_by_label("Pairings").fill("a - b\nc - d\ne - bye")
        expect(page.locator(".badge")).to_have_text(badges)
        start_round(page)
        expect_status(page, "cup, round 1")
        expect(page.locator("#slips li")).to_have_count(6)
        assert len(games(server)) == 4
    assert server.call("GetGame", gameId=bye)["game"]["winner"] == 1
