#!/usr/bin/env python3
"""Measures what outages cost, and what load costs a player. Linux only. --postgres needs psql."""

import argparse
import sqlite3
import time
import urllib.error
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

from harness import (
    Figures,
    Server,
    executable,
    figures_of,
    interleave,
    scratch,
    serve,
    show,
    show_ratio,
)
from replicas import schema

SECONDS = 6
BANK = 900
SIZE = 100
BATCH = 4000
RETRY_SECONDS = 0.1
OVERLOADED = 429
LOADS = {
    "8 x 32": "--work unary",
    "batches, 3 x 3": "--work batch --games 100000",
    "batches, 10 x 10": "--work batch --games 100000 --size 10",
}
TIMED_GAME = {"timeControl": {"initial": f"{BANK}s"}}


def moves_spanning(outages: int) -> Figures:
    """The server's CPU time for moves whose turns began before that many outages."""
    with scratch() as folder:
        database = folder / "bench.db"
        batches = [[f"g{batch}-{n}" for n in range(BATCH)] for batch in range(2)]
        with serve(database) as server:
            for ids in batches:
                server.call("BatchCreateGames", games=[{"gameId": id, **TIMED_GAME} for id in ids])
        with closing(sqlite3.connect(database)) as link, link:
            position, now = link.execute("SELECT max(position), max(time) FROM events").fetchone()
            rows = ((n, position, now + 2 * n, now + 2 * n + 1) for n in range(1, outages + 1))
            link.execute("DELETE FROM outages")
            link.executemany("INSERT INTO outages VALUES (?, ?, ?, ?)", rows)
        with serve(database) as server:
            # Until the games are in memory, and the restart's time to reconnect is over.
            time.sleep(6)
            cpu_ms = 0.0
            for ids in batches:
                moves = [{"gameId": id, "player": 1, "row": 0, "col": 0} for id in ids]
                cpu_ms += server.cpu_ms(partial(server.call, "BatchMove", moves=moves))
            return {"cpu_us": cpu_ms * 1000 / (2 * BATCH)}


@contextmanager
def servers(postgres: str | None, flags: str = "") -> Iterator[list[Server]]:
    """One on SQLite, or two replicas, with the timed game `g`."""
    with ExitStack() as stack:
        if postgres:
            databases = [stack.enter_context(schema(postgres))] * 2
        else:
            databases = [str(stack.enter_context(scratch()) / "bench.db")]
        started = [stack.enter_context(serve(database, flags)) for database in databases]
        started[0].call("CreateGame", gameId="g", size=SIZE, **TIMED_GAME)
        yield started


def outages_under(load: str, postgres: str | None) -> float:
    with servers(postgres) as started:
        for bench in [server.start_bench(f"{load} --duration {SECONDS}s") for server in started]:
            figures_of(bench)
        return sum(server.metrics()["outages_total"] for server in started)


def move_at_once(server: Server, turn: int) -> Any:
    row, col = divmod(turn, SIZE - 1)
    while True:
        try:
            return server.call("Move", gameId="g", player=turn % 2 + 1, row=row, col=col)
        except urllib.error.HTTPError as error:
            if error.code != OVERLOADED:
                raise
            time.sleep(RETRY_SECONDS)


def charges_in_flood(method: str, request: bytes, flags: str, postgres: str | None) -> Figures:
    """Two players who answer at once, beside 48,000 calls in flight."""
    # Or the first player would pay for the wait for cargo.
    executable("flood")
    with servers(postgres, flags) as (server, *_):
        server.call("CreateGame", gameId="x")
        flood = server.start_flood(
            f"/tictactoe.v1.GameService/{method}", request, 12, 4000, SECONDS
        )
        charges: list[float] = []
        total = 2.0 * BANK
        while flood.poll() is None and len(charges) < SIZE * SIZE // 2:
            banks = move_at_once(server, len(charges))["timeLeft"]
            left = sum(float(bank.removesuffix("s")) for bank in banks)
            charges.append(total - left)
            total = left
        figures_of(flood)
        return {"moves": len(charges), "most_charged_ms": max(charges) * 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="a server on this machine")
    postgres = parser.parse_args().postgres
    if not postgres:
        runs = {f"{count:,} outages": partial(moves_spanning, count) for count in (0, 50_000)}
        show_ratio(interleave(3, dict(runs)), "50,000 outages", "0 outages", "cpu_us")
    for name, load in LOADS.items():
        print(f"{name:<36} outages {outages_under(load, postgres):.0f}", flush=True)
    # In protobuf: the first move of the game "x", with its version, so that it may be repeated.
    repeated_move = bytes.fromhex("0a01781000180020012801")
    for name, method, request, flags in (
        ("a flood of creations", "CreateGame", b"", ""),
        ("a flood of moves", "Move", repeated_move, ""),
        ("the same, --max-queue 1000", "Move", repeated_move, "--max-queue 1000"),
    ):
        show(name, charges_in_flood(method, request, flags, postgres))


if __name__ == "__main__":
    main()
