import re

from playwright.sync_api import expect

from board import (
    begin,
    cell,
    confirm,
    expect_status,
    link,
    lose_reply,
    marks,
    play,
    press,
    wait_for_turn,
)


def test_two_players_and_a_watcher_play_through_a_restart(server, visit):
    x = visit()
    begin(x, "Classic", "by link")
    o, watcher = visit(link(x, "Link for Player 2")), visit(link(x, "Link to watch"))
    play(x, 0, 0)
    play(o, 0, 1)
    wait_for_turn(x)

    server.kill()
    expect(o.locator("#connection")).to_have_text("Reconnecting…")
    play(x, 1, 1)
    expect(x.locator(".pending")).to_have_text("X")
    server.start()

    play(o, 0, 2)
    play(x, 2, 2)
    for page, status in [(x, "You win"), (o, "You lose"), (watcher, "Player 1 wins")]:
        expect_status(page, status)
        expect(marks(page)).to_have_text(["X", "O", "O", "X", "X"])
        expect(page.locator(".won")).to_have_count(3)
        expect(page.locator("#connection")).to_be_empty()


def test_a_move_whose_reply_is_lost_is_played_once(server, visit):
    server.call("CreateGame", gameId="g")
    page = visit("#game=g&seat=1")

    page.route("**/Move", lose_reply, times=1)
    with page.expect_response("**/Move") as repeat:
        play(page, 0, 0)
    assert repeat.value.json()["version"] == 2
    expect(marks(page)).to_have_text(["X"])


def test_the_computer_answers_and_a_resigned_game_can_be_played_again(visit):
    page = visit()
    begin(page, "Classic", "computer")
    play(page, 1, 1)
    expect(marks(page)).to_have_count(2)
    expect(page.locator(".last")).to_have_text("O")
    confirm(page, "Resign")
    expect_status(page, "You lose by resignation")
    press(page, "Play again")
    expect_status(page, "Your turn")
    expect(marks(page)).to_have_count(0)


def test_a_game_can_be_played_by_keyboard_alone(visit):
    page = visit()
    expect_status(page, "Start a game")
    for key in ["Tab", "Tab", "ArrowLeft", "Enter"]:
        page.keyboard.press(key)
    wait_for_turn(page)
    page.keyboard.press("Tab")
    expect(cell(page, 1, 1)).to_be_focused()
    for arrows in ["", "Up Up", "Left", "Down", "Down Right Right"]:
        wait_for_turn(page)
        for arrow in arrows.split():
            page.keyboard.press(f"Arrow{arrow}")
        page.keyboard.press("Enter")
    spoken = "Player 1 played row 3, column 3. Player 1 wins"
    expect(page.locator("[aria-live]")).to_have_text(spoken)


def test_history_steps_back_and_is_not_disturbed_by_a_new_move(server, visit):
    server.call("CreateGame", gameId="g")
    server.call("Move", gameId="g", player=1, row=0, col=0)
    page = visit("#game=g&seat=1&seat=2")
    expect(marks(page)).to_have_count(1)
    page.get_by_label("Step back").click()
    cell(page, 2, 2).click()
    server.call("Move", gameId="g", player=2, row=1, col=1, expectedVersion=2)
    expect(page.locator("#step")).to_have_text("Move 0 of 2")
    expect(marks(page)).to_have_count(0)
    press(page, "Latest")
    expect(marks(page)).to_have_text(["X", "O"])


def test_the_form_sets_and_remembers_every_rule_and_shows_a_refusal(server, visit):
    page = visit()
    page.get_by_role("radio", name="Your own rules").check()
    for label, value in [("Board size", "7"), ("Marks in a row", "4"), ("Players", "3")]:
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("Clock").select_option("3+2 blitz")
    page.get_by_label("A longer row").select_option("Does not win")
    page.get_by_label("Played by").nth(2).select_option("Computer, easy")
    page.get_by_label("Symbol").first.fill("too long")
    press(page, "Start game")
    expect(page.get_by_role("alert")).to_contain_text("Player 1's symbol must be one visible")
    page.get_by_label("Symbol").first.fill("🦀")
    press(page, "Start game")
    expect_status(page, "Player 1 to move")
    expect(page.get_by_role("timer")).to_have_text(["3:00"] * 3)
    [game] = server.call("ListGames")["games"]
    assert (game["size"], game["winLength"], game["exactLength"]) == (7, 4, True)
    assert game["timeControl"] == {"initial": "180s", "increment": "2s", "firstMove": "86400s"}
    assert [player.get("bot") for player in game["players"]] == [None, None, "BOT_LEVEL_EASY"]

    page.goto("/")
    press(page, "Start game")
    expect_status(page, "Player 1 to move")
    again = server.call("ListGames")["games"][0]
    assert again["gameId"] != game["gameId"]
    for setting in "size", "winLength", "exactLength", "players", "timeControl":
        assert again[setting] == game[setting]


def test_the_start_remembers_the_game_the_opponent_and_the_level(server, visit):
    page = visit()
    page.get_by_label("Level").select_option("Hard")
    page.get_by_label("Your name").fill("ann")
    page.get_by_label("Clock").select_option("3+2 blitz")
    page.get_by_role("radio", name="A friend, by link").check()
    page.get_by_label("Your friend's name").fill("bob")
    begin(page, "Gomoku", "by link")
    expect(page.locator("#share h2")).to_contain_text("bob")
    page.goto("/")
    expect(page.get_by_role("radio", name="by link")).to_be_checked()
    page.get_by_role("radio", name="computer").check()
    press(page, "Start game")
    expect_status(page, "Your turn")
    games = server.call("ListGames")["games"]
    assert [(it["size"], it["timeControl"]["initial"]) for it in games] == [(15, "180s")] * 2
    ann, bot = {"symbol": "X", "userId": "ann"}, {"symbol": "O", "bot": "BOT_LEVEL_HARD"}
    assert games[0]["players"] == [ann, bot]


def test_the_list_pages_filters_and_opens_games(server, visit):
    server.call("BatchCreateGames", games=[{"gameId": f"g{n}"} for n in range(12)])
    server.call("AbortGame", gameId="g0")
    page = visit()
    games = page.locator("#games a")
    expect(games).to_have_count(10)
    press(page, "Show older games")
    expect(games).to_have_count(12)
    page.get_by_label("Show").select_option("Aborted")
    expect(games).to_have_count(1)
    games.click()
    expect_status(page, "Aborted")


def test_a_deleted_game_says_so(server, visit):
    server.call("CreateGame", gameId="g")
    page = visit("#game=g")
    expect_status(page, "Player 1 to move")
    server.call("DeleteGame", gameId="g")
    expect(page.locator("main")).to_contain_text("deleted")
    page.reload()
    expect_status(page, "This game cannot be shown")


def test_gomoku_starts_on_a_large_board_against_the_computer(visit):
    page = visit()
    begin(page, "Gomoku", "computer")
    play(page, 7, 7)
    expect(marks(page)).to_have_count(2)
    expect(page.locator("[role=gridcell]")).to_have_count(15 * 15)
    expect(page.locator("#rules")).to_contain_text("exactly 5")
    expect(page.locator("#rows span").last).to_have_text("15")


def test_a_player_who_runs_out_of_time_is_shown_as_out(server, visit):
    server.call("CreateGame", gameId="g", moveTimeout="3s")
    server.call("Move", gameId="g", player=1, row=0, col=0)
    page = visit("#game=g&seat=1")
    expect_status(page, "You win on time")
    expect(page.locator("#players .out")).to_contain_text("Player 2")
    expect(page.get_by_role("timer")).to_have_count(0)


def test_a_rematch_shows_to_the_friend_keeps_the_opening_and_lets_the_other_begin(server, visit):
    opening = [{"row": 0, "col": 0}, {"row": 2, "col": 1}]
    server.call("CreateGame", gameId="g", opening=opening, timeControl={"initial": "600s"})
    x, o = visit("#game=g&seat=1"), visit("#game=g&seat=2")
    expect(x.get_by_label("Link for Player 2")).to_be_visible()
    play(x, 0, 1)
    wait_for_turn(o)
    server.call("Resign", gameId="g", player=2)
    expect(x.get_by_label("Link for Player 2")).to_be_hidden()
    press(o, "Play again")
    play(o, 1, 1)
    expect(x.locator("#news")).to_have_text("Player 2 wants a rematch.")
    press(x, "Join the rematch")
    expect_status(x, "Your turn")
    expect(marks(x)).to_have_text(["O", "O", "X"])
    expect(x.get_by_role("timer")).to_have_text(["10:00"] * 2)
    assert len(server.call("ListGames")["games"]) == 2


def test_an_invitation_waits_for_the_friends_first_move(server, visit):
    server.call("CreateGame", gameId="g")
    host, friend = visit("#game=g&seat=1"), visit("#game=g&seat=2")
    play(host, 0, 0)
    expect_status(host, "Waiting for your friend")
    expect(host.locator("#share h2")).to_have_text("Waiting for your friend's first move")
    play(friend, 1, 1)
    play(host, 0, 1)
    expect_status(host, "Player 2 to move")
    expect(host.locator("#share h2")).to_have_text("Invite")


def test_the_list_leads_back_to_this_browsers_seat(server, visit):
    server.call("CreateGame", gameId="final", labels={"cup": "spring"})
    page = visit("#game=final&seat=1")
    wait_for_turn(page)
    page.goto("/")
    expect(page.locator("#games a")).to_contain_text(re.compile("Your turn.*final · cup=.spring"))
    page.locator("#games a").click()
    expect_status(page, "Your turn")
    expect(visit().locator("#games a")).to_contain_text("Player 1 to move")


def test_a_result_names_the_player_and_not_the_symbol(server, visit):
    players = [{"symbol": "#", "userId": "ann"}, {}]
    server.call("CreateGame", gameId="g", players=players)
    server.call("Resign", gameId="g", player=2)
    expect_status(visit("#game=g"), "ann wins by resignation")


def test_a_game_between_two_friends_shows_its_host_both_links(visit):
    host = visit()
    host.get_by_role("radio", name="Your own rules").check()
    for seat in 0, 1:
        host.get_by_label("Played by").nth(seat).select_option("A friend, by link")
    press(host, "Start game")
    expect(host.locator("#share h2")).to_have_text("Waiting for your friends' first moves")
    host.reload()
    x, o = visit(link(host, "Link for Player 1")), visit(link(host, "Link for Player 2"))
    play(x, 0, 0)
    play(o, 1, 1)
    expect(marks(host)).to_have_text(["X", "O"])


def test_any_clock_can_be_chosen(server, visit):
    page = visit()
    page.get_by_label("Clock").select_option("Other…")
    page.get_by_label("Minutes for each player").fill("")
    press(page, "Start game")
    expect(page.locator("#start input:invalid")).to_have_attribute("name", "minutes")
    page.get_by_label("Minutes for each player").fill("90.5")
    page.get_by_label("Seconds added").fill("30")
    press(page, "Start game")
    expect(page.get_by_role("timer")).to_have_text(["1:30:30"] * 2)
    [game] = server.call("ListGames")["games"]
    assert game["timeControl"] == {"initial": "5430s", "increment": "30s", "firstMove": "86400s"}


def test_the_time_to_turn_up_is_not_the_clock_and_a_no_show_is_a_forfeit(server, visit):
    clock = {"initial": "600s", "firstMove": "60s", "forfeitNoShows": True}
    server.call("CreateGame", gameId="g", timeControl=clock)
    page = visit("#game=g&seat=1")
    expect(page.locator("#turn-up")).to_have_text(re.compile(r"Make your first move within 0:\d\d"))
    expect(page.get_by_role("timer")).to_have_text(["10:00"] * 2)
    play(page, 0, 0)
    expect(page.locator("#turn-up")).to_contain_text("for Player 2 to turn up")

    server.call("CreateGame", gameId="brief", timeControl={**clock, "firstMove": "1s"})
    page.goto("#game=brief&seat=2")
    expect_status(page, "You win by forfeit")
    expect(page.locator("#news")).to_have_text("Player 1 did not turn up.")
    expect(page.get_by_role("timer")).to_have_count(0)
