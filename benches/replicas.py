#!/usr/bin/env python3
"""Compares one and three replicas on PostgreSQL with SQLite, and with a transaction for each move.

Needs pgbench and psql on the PATH. It makes a schema of its own, and drops it again.
"""

import argparse
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from compare import tictactoe
from harness import Figures, figures_of, interleave, scratch, serve, show_ratio

PLAIN_TABLES = """
CREATE TABLE head AS SELECT 0::bigint AS position;
CREATE TABLE games AS SELECT generate_series(1, 10000) AS game, 0 AS version;
ALTER TABLE games ADD PRIMARY KEY (game);
CREATE TABLE events (position bigserial PRIMARY KEY, game int, player int, cell int);
"""
# Without the head's lock, positions do not follow commit order, and a feed can skip events.
PLAIN_MOVE = r"""
\set game random(1, 10000)
BEGIN;
{lock_head}
SELECT version FROM games WHERE game = :game FOR UPDATE;
INSERT INTO events (game, player, cell) VALUES (:game, 1, 4);
UPDATE games SET version = version + 1 WHERE game = :game;
COMMIT;
"""


def psql(url: str, sql: str) -> None:
    subprocess.run(["psql", "-q", url, "-c", sql], check=True, capture_output=True)


@contextmanager
def schema(server: str, suffix: str = "") -> Iterator[str]:
    name = f"bench_{os.getpid()}_{suffix}"
    psql(server, f"CREATE SCHEMA {name}")
    try:
        yield f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{name}"
    finally:
        psql(server, f"DROP SCHEMA {name} CASCADE")


def replicas(
    server: str, connections: list[int], seconds: int, calls: int = 32, binary: str = ""
) -> Figures:
    """A replica for each entry, with that many connections of `calls` calls."""
    with schema(server) as url, ExitStack() as stack:
        servers = [stack.enter_context(serve(url, binary=binary)) for _ in connections]
        loads = [
            replica.start_bench(f"--connections {count} --calls {calls} --duration {seconds}s")
            for replica, count in zip(servers, connections, strict=True)
        ]
        results = [figures_of(load) for load in loads]
        return {
            "rate": sum(it["rate"] for it in results),
            "p99_ms": max(it["p99_ms"] for it in results),
        }


def transaction_each(server: str, ordered: bool, seconds: int) -> Figures:
    with schema(server) as url, scratch() as folder:
        psql(url, PLAIN_TABLES)
        lock_head = "UPDATE head SET position = position + 1;" if ordered else ""
        (folder / "move.sql").write_text(PLAIN_MOVE.format(lock_head=lock_head))
        flags = f"-n -M prepared -c 8 -T {seconds}".split()
        output = subprocess.check_output(
            ["pgbench", *flags, "-f", folder / "move.sql", url], text=True
        )
        return {"rate": float(re.findall(r"tps = ([\d.]+)", output)[0])}


def compare_with(release: str, server: str, rounds: int, seconds: int) -> None:
    setups = {"one caller": ([1], 1), "one replica": ([8], 32), "three replicas": ([3, 3, 2], 32)}
    for name, (connections, calls) in setups.items():
        run = partial(replicas, server, connections, seconds, calls)
        medians = interleave(rounds, {name: run, "release": partial(run, binary=release)})
        show_ratio(medians, name, "release")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="the postgres:// URL of a server on this machine")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--release", metavar="BINARY", help="compare only with this release")
    args = parser.parse_args()
    if args.release:
        compare_with(args.release, args.server, args.rounds, args.seconds)
        return
    medians = interleave(
        args.rounds,
        {
            "SQLite": lambda: tictactoe("--work unary", args.seconds),
            "one replica": lambda: replicas(args.server, [8], args.seconds),
            "three replicas": lambda: replicas(args.server, [3, 3, 2], args.seconds),
            "a transaction each, ordered": lambda: transaction_each(
                args.server, True, args.seconds
            ),
            "a transaction each, unordered": lambda: transaction_each(
                args.server, False, args.seconds
            ),
        },
    )
    for other in medians:
        if other != "one replica":
            show_ratio(medians, "one replica", other)


if __name__ == "__main__":
    main()
