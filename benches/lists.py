#!/usr/bin/env python3
"""Measures a page of one player's lists among 100,000 games, and among a million.

The player has the same 200 games in both, spread through the log. No game is in memory.
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from harness import Figures, Server, interleave, scratch, serve, show_ratio
from replicas import schema

SIZES = (100_000, 1_000_000)
OWN_GAMES = 200
BATCH_GAMES = 500
ROUNDS = 60
CALLS = 5

Request = dict[str, Any]


def game(users: list[str], game_id: str = "") -> Request:
    players = [{"userId": user} for user in users]
    return {"gameId": game_id, "players": players, "labels": {"site": "main"}}


def fill(server: Server, size: int) -> str:
    """Half of ann's games are over, and she is to move in half of the rest. Her opponent is in a
    tenth of all games. Returns the time at which half of them had been created."""
    others = [game([f"user{n}", "bot" if n % 10 == 0 else "guest"]) for n in range(BATCH_GAMES)]
    for number in range(OWN_GAMES):
        if number == OWN_GAMES // 2:
            halfway = datetime.now(UTC).isoformat()
        users = ["ann", "bot"] if number % 4 < 2 else ["guest", "ann"]
        server.call("CreateGame", **game(users, f"own-{number}"))
        if number % 2:
            server.call("Resign", gameId=f"own-{number}", player=1)
        for _ in range(size // OWN_GAMES // BATCH_GAMES):
            server.call("BatchCreateGames", games=others)
    return halfway


def requests(halfway: str) -> dict[str, Request]:
    ann = {"userId": "ann"}
    return {
        "all": ann,
        "on turn": {**ann, "onTurn": True},
        "against a busy user": {**ann, "opponentUserId": "bot"},
        "finished": {**ann, "finished": True},
        "created before": {**ann, "createdBefore": halfway},
        "on turn, with a common label": {**ann, "onTurn": True, "labels": {"site": "main"}},
    }


def time_page(server: Server, request: Request, calls: int = CALLS) -> Figures:
    times = []
    for _ in range(calls):
        started = time.monotonic()
        games = server.call("ListGames", **request)["games"]
        times.append((time.monotonic() - started) * 1000)
    return {"median_ms": statistics.median(times), "games": len(games)}


@contextmanager
def database(postgres: str | None, size: int) -> Iterator[str]:
    if postgres:
        with schema(postgres, suffix=str(size)) as url:
            yield url
    else:
        with scratch() as folder:
            yield str(folder / "bench.db")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="use this server in place of SQLite")
    args = parser.parse_args()
    with ExitStack() as stack:
        servers, halfway = {}, {}
        for size in SIZES:
            url = stack.enter_context(database(args.postgres, size))
            with serve(url) as server:
                halfway[size] = fill(server, size)
            servers[size] = stack.enter_context(serve(url, "--cache-size 0"))
        for name in requests(""):
            runs = {
                f"{name}, {size:,}": partial(time_page, server, requests(halfway[size])[name])
                for size, server in servers.items()
            }
            small, large = runs
            show_ratio(interleave(ROUNDS, dict(runs)), large, small, "median_ms")
        without_user = {
            f"created before, no user, {size:,}": partial(
                time_page, server, {"createdBefore": halfway[size]}, calls=1
            )
            for size, server in servers.items()
        }
        interleave(3, dict(without_user))


if __name__ == "__main__":
    main()
