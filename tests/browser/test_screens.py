from playwright.sync_api import expect

from board import PHONE, begin, cell, expect_status, link, marks, play, press, wait_for_turn


def test_a_phone_shows_the_whole_board_and_never_scrolls_sideways(visit):
    page = visit(**PHONE)
    page.get_by_role("radio", name="Your own rules").check()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    begin(page, "Classic", "this device")
    wait_for_turn(page)
    expect(cell(page, 2, 2)).to_be_in_viewport(ratio=0.95)
    cell(page, 2, 2).tap()
    expect_status(page, "Player 2 to move")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_largest_board_scrolls_zooms_and_redraws_only_what_changed(server, visit):
    server.call("CreateGame", gameId="g", size=100, winLength=5)
    page = visit("#game=g&seat=1")
    play(page, 50, 50)
    expect(marks(page)).to_have_count(1)
    # Or the board would scroll under the pointer, which marks the cell that it lands on.
    page.mouse.move(0, 0)
    page.evaluate("""() => {
        window.touched = new Set();
        new MutationObserver((changes) => changes.forEach(({ target }) => touched.add(target)))
            .observe(document.querySelector("[role=grid]"),
                     { subtree: true, attributes: true, childList: true });
    }""")
    server.call("Move", gameId="g", player=2, row=99, col=99)
    expect(marks(page)).to_have_count(2)
    # The grid, the new mark and the one before it.
    assert page.evaluate("touched.size") == 3
    expect(cell(page, 99, 99)).to_be_in_viewport()
    expect(cell(page, 0, 0)).not_to_be_in_viewport()
    press(page, "Whole board")
    expect(cell(page, 0, 0)).to_be_in_viewport()
    expect(cell(page, 99, 99)).to_be_in_viewport()


def test_a_small_phone_shows_the_invitation_until_the_friend_has_moved(visit):
    page = visit(**{**PHONE, "viewport": {"width": 375, "height": 667}})
    begin(page, "Classic", "by link")
    invitation = page.get_by_label("Link for Player 2")
    expect(invitation).to_be_in_viewport(ratio=1)
    friend = visit(link(page, "Link for Player 2"))
    play(page, 0, 0)
    play(friend, 1, 1)
    expect(invitation).not_to_be_in_viewport()
