import re

from playwright.sync_api import expect

from board import cell, expect_status, marks, press, wait_for_turn


def played(server, cells, **settings):
    server.call("CreateGame", gameId="g", **settings)
    for turn, (row, col) in enumerate(cells):
        server.call("Move", gameId="g", player=turn % 2 + 1, row=row, col=col)


def test_a_hint_marks_the_winning_cell_until_the_next_move(server, visit):
    opening = [{"row": row, "col": col} for row, col in [(0, 0), (0, 1), (1, 1), (0, 2)]]
    server.call("CreateGame", gameId="g", opening=opening, players=[{}, {"bot": "BOT_LEVEL_EASY"}])
    page = visit("#game=g&seat=1")
    press(page, "Hint")
    expect(page.locator("#advice")).to_have_text("Try row 3, column 3.")
    expect(page.locator(".advised")).to_have_attribute("aria-label", "row 3, column 3, empty")
    cell(page, 2, 2).click()
    expect_status(page, "You win")
    expect(page.locator(".advised")).to_have_count(0)


def test_a_review_finds_the_losing_move_and_play_goes_on_from_before_it(server, visit):
    played(server, [(0, 0), (0, 1), (1, 1), (2, 2), (1, 0), (1, 2), (2, 0)])
    page = visit("#game=g&seat=1&seat=2")
    press(page, "Review")
    expect_status(page, "Looking back")
    expect(page.locator(".finding")).to_have_text(
        ["Move 2: Player 2 turned a draw into a loss.The search prefers row 2, column 2."]
    )
    expect(marks(page)).to_have_count(2)
    page.keyboard.press("ArrowLeft")
    press(page, "Play from here")
    expect_status(page, "Player 2 to move")
    expect(marks(page)).to_have_text(["X"])


def test_a_review_of_gomoku_names_the_move_that_lost_and_lets_it_be_tried_again(server, visit):
    # White never answers Black's row.
    moves = [(7, 5), (6, 6), (7, 6), (0, 0), (7, 7), (0, 14), (7, 8), (14, 0), (7, 9)]
    played(server, moves, size=15, winLength=5)
    page = visit("#game=g&seat=1")
    press(page, "Review")
    expect(page.locator("#review-state")).to_contain_text("too open")
    finding = page.locator(".finding").first.text_content()
    # How early the loss is proven depends on the machine's speed.
    move = int(re.match(r"Move ([246]): Player 2 went from an open game to a proven", finding)[1])
    expect(marks(page)).to_have_count(move)
    page.get_by_text("Try it again").first.click()
    expect_status(page, "Your turn")
    expect(marks(page)).to_have_count(move - 1)
    expect(page.locator("#players li").first).to_contain_text("Computer")


def test_arrow_keys_step_a_finished_game_from_the_board_too(server, visit):
    played(server, [(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)])
    page = visit("#game=g&seat=2")
    expect_status(page, "You lose")
    cell(page, 1, 0).click()
    for key, count in [("Left", 4), ("Left", 3), ("Right", 4)]:
        page.keyboard.press(f"Arrow{key}")
        expect(marks(page)).to_have_count(count)
    page.keyboard.press("Shift+ArrowRight")
    expect(cell(page, 1, 1)).to_be_focused()


def test_a_game_between_people_has_no_hint_and_its_watcher_gets_no_seat(server, visit):
    played(server, [])
    player, watcher = visit("#game=g&seat=1"), visit("#game=g")
    wait_for_turn(player)
    expect(player.locator("#hint")).to_be_hidden()
    expect(watcher.locator("#links label")).to_have_text(["Link to watch"])
