from playwright.sync_api import expect

from board import KEY, begin, confirm, expect_status, give_key, link, marks, play, press


def test_the_key_is_asked_for_and_links_carry_tokens_instead(server, visit):
    server.restart_with_key()
    host = visit()
    host.locator("#key").fill("wrong")
    press(host, "Continue")
    expect(host.get_by_role("dialog")).to_contain_text("not accepted")
    give_key(host)
    begin(host, "Classic", "by link")
    seat, watch = link(host, "Link for Player 2"), link(host, "Link to watch")
    for url in (seat, watch):
        assert url.startswith(f"{server.url}#") and "&token=" in url
    assert KEY not in seat + watch + host.url
    assert KEY not in host.evaluate("JSON.stringify(localStorage)")

    guest, watcher = visit(seat), visit(f"{watch}&seat=1")
    expect(watcher.locator("#rules")).to_contain_text("You are watching")
    impostor = visit(seat.replace("seat=2", "seat=1"))
    play(impostor, 2, 2)
    expect(impostor.get_by_role("alert")).to_contain_text("Your link does not allow")
    play(host, 0, 0)
    play(guest, 1, 1)
    expect(marks(watcher)).to_have_text(["X", "O"])
    expect_status(visit(f"{seat}x"), "This game cannot be shown")

    play(host, 0, 1)
    expect_status(guest, "Your turn")
    guest.locator("#logo").click()
    assert guest.url == seat
    offered = ["Offer draw", "Resign", "‹", "›", "Latest"]
    expect(guest.locator("aside button:visible")).to_have_text(offered)
    confirm(guest, "Resign")
    expect(guest.locator("#advice")).to_contain_text("wait for a new link")
    expect(guest.locator(".actions button:visible")).to_have_count(0)
    press(host, "Play again")
    expect_status(host, "Waiting for your friend")
    expect_status(visit(link(host, "Link for Player 2")), "Your turn")


def test_markup_in_names_and_symbols_stays_text(server, visit):
    name = "<img src=x onerror=alert(1)><b>bold</b>"
    server.call("CreateGame", players=[{"symbol": "<", "userId": name}, {"symbol": "&"}])
    page = visit()
    expect(page.locator("#games")).to_contain_text(name)
    page.locator("#games a").click()
    expect(page.locator("#players")).to_contain_text(name)
    expect(page.locator("h1")).to_contain_text(name)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_the_page_is_served_under_a_strict_policy(visit):
    headers = visit().reload().headers
    policy = headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["referrer-policy"] == "no-referrer"
