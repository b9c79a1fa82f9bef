"""What the page shows of an arbiter's calls."""

from playwright.sync_api import expect

from board import expect_status, marks, play, press


def test_a_pause_and_a_take_back_are_shown_with_their_note(server, visit):
    server.call("CreateGame", gameId="g", timeControl={"initial": "600s"})
    page = visit("#game=g&seat=1&seat=2")
    play(page, 0, 0)
    play(page, 0, 1)
    expect(marks(page)).to_have_count(2)

    server.rule("g", pause={})
    expect_status(page, "Paused")
    expect(page.locator("[role=grid]")).to_have_attribute("aria-readonly", "true")
    server.rule("g", addTime={"player": 1, "time": "-0.5s"})
    expect(page.locator("#news")).to_have_text("The arbiter took 0.5 s from Player 1.")
    server.rule("g", takeBack={"moves": 1}, note="<b>a slip</b>")
    expect(marks(page)).to_have_text(["X"])
    expect(page.locator("#news")).to_contain_text("<b>a slip</b>")
    server.rule("g", resume={})
    play(page, 1, 1)
    expect(marks(page)).to_have_text(["X", "O"])
    expect(page.locator("#news")).to_be_empty()
    expect(page.locator("#rulings li").nth(1)).to_contain_text("<b>a slip</b>")
    expect(page.locator("#step")).to_have_text("Move 2 of 2")
    page.get_by_label("Step back").click()
    expect(page.locator("#step")).to_have_text("Move 1 of 2")
    expect(marks(page)).to_have_text(["X"])


def test_a_draw_is_offered_lapses_with_a_move_and_is_accepted(server, visit):
    server.call("CreateGame", gameId="g")
    x, o, watcher = visit("#game=g&seat=1"), visit("#game=g&seat=2"), visit("#game=g")
    press(o, "Offer draw")
    expect(o.locator("#draw")).to_have_text("Draw offered")
    expect(watcher.locator("#news")).to_have_text("Player 2 offered a draw.")
    expect(x.locator("#draw")).to_have_text("Accept draw")
    play(x, 0, 0)
    expect(o.locator("#draw")).to_have_text("Offer draw")
    press(x, "Offer draw")
    press(o, "Accept draw")
    for page in x, o, watcher:
        expect_status(page, "A draw by agreement")
        expect(page.locator("#draw")).to_be_hidden()


def test_a_review_counts_only_the_moves_that_stand(server, visit):
    def move(player, row, col):
        server.call("Move", gameId="g", player=player, row=row, col=col)

    server.call("CreateGame", gameId="g")
    move(1, 0, 0)
    move(2, 2, 2)
    server.rule("g", takeBack={"moves": 1})
    server.call("OfferDraw", gameId="g", player=1)
    for player, row, col in [(2, 0, 1), (1, 1, 1), (2, 2, 2), (1, 2, 0), (2, 1, 0), (1, 0, 2)]:
        move(player, row, col)
    server.rule("g", overrule={"winner": 0})

    page = visit("#game=g")
    expect_status(page, "A draw by decision")
    press(page, "Review")
    expect(page.locator("#review-state")).to_be_empty()
    findings = page.locator(".finding")
    expect(findings).to_contain_text(["Move 2: Player 2 turned a draw into a loss"])
    expect(marks(page)).to_have_text(["X", "O"])
