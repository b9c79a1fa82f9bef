"""Many windows, and a server that goes away."""

from playwright.sync_api import expect

from board import expect_status, marks, play, wait_for_turn


def test_no_number_of_windows_holds_up_a_move_and_each_stays_live(server, visit):
    server.call("BatchCreateGames", games=[{"gameId": f"g{n}"} for n in range(10)])
    player = visit("#game=g0&seat=1")
    wait_for_turn(player)
    watchers = [visit(f"#game=g{n}", beside=player) for n in range(10)]
    for watcher in watchers:
        expect(watcher.locator("#step")).to_have_text("0 of 0")
    play(player, 1, 1)
    expect(marks(player)).to_have_text(["X"])
    for n in range(1, 10):
        server.call("Move", gameId=f"g{n}", player=1, row=0, col=0)
    for watcher in watchers:
        expect(marks(watcher)).to_have_text(["X"])
    server.call("Resign", gameId="g0", player=2)
    expect_status(player, "You win by resignation")
