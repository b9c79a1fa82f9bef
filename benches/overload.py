#!/usr/bin/env python3
"""Measures what a flood leaves for everyone else. Linux only.

Needs grpcio and grpcio-tools, and psql for --postgres.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fairness import KEY, LONG_MOVES, Client
from harness import Figures, executable, figures_of, scratch, serve, show
from replicas import schema
from stubs import messages

SERVICE = "/tictactoe.v1.GameService"
SECONDS = 6
PROBES = 5


def slowest_ms(probe: Callable[[int], object]) -> float:
    """Once the flood has built up."""
    time.sleep(SECONDS / 3)
    waits = []
    for number in range(PROBES):
        started = time.monotonic()
        probe(number)
        waits.append(time.monotonic() - started)
    return max(waits) * 1000


class Floods:
    def __init__(self, binary: str, postgres: str | None) -> None:
        self.binary, self.postgres = binary, postgres

    @contextmanager
    def serve(self, flags: str = "") -> Iterator[Client]:
        with ExitStack() as stack:
            database = str(stack.enter_context(scratch()) / "bench.db")
            if self.postgres:
                database = stack.enter_context(schema(self.postgres))
            with serve(database, f"--api-key {KEY} {flags}", self.binary) as server:
                yield Client(server)

    def creations(self, connections: int, flags: str = "") -> Figures:
        """4,000 calls on each connection, and beside them a batch of ten."""
        with self.serve(flags) as client:
            load = (connections, 4000, SECONDS, KEY)
            flood = client.server.start_flood(f"{SERVICE}/CreateGame", b"", *load)
            batch = slowest_ms(lambda _: client.call("BatchCreateGames", games=[{}] * 10))
            return {**figures_of(flood), "batch_ms": batch}

    def cold_batches(self) -> Figures:
        """16 batches for short cold games, and beside them a read of a long cold one."""
        with self.serve("--cache-size 4MiB") as client:
            for number in range(PROBES):
                client.play_long(f"g{number}", LONG_MOVES)
            load = f"--work batch --games 64000 --calls 4 --duration {SECONDS}s --api-key {KEY}"
            flood = client.server.start_bench(load)
            while client.server.metrics()["loaded_events_total"] < 20_000 and flood.poll() is None:
                time.sleep(0.1)
            read = slowest_ms(lambda number: client.call("GetGame", game_id=f"g{number}"))
            return {"rate": figures_of(flood)["rate"], "long_read_ms": read}

    def streams(self) -> Figures:
        """One token's 8,000 streams of a long game, and beside them another game's stream."""
        with self.serve() as client:
            for game_id, moves in (("long", LONG_MOVES), ("other", 100)):
                client.play_long(game_id, moves)
                client.call("AbortGame", game_id=game_id)
            token = client.call("IssueToken", game_id="long").token
            watch = messages.WatchGameRequest(game_id="long", after_version=0).SerializeToString()
            load = (2, 4000, SECONDS, token)
            flood = client.server.start_flood(f"{SERVICE}/WatchGame", watch, *load)
            other = {"game_id": "other", "after_version": 0}
            catch_up = slowest_ms(lambda _: list(client.call("WatchGame", **other)))
            watchers = client.server.metrics()["watchers"]
            figures_of(flood)
            return {"watchers": watchers, "catch_up_ms": catch_up}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="a server on this machine")
    parser.add_argument("--binary", help="another build to measure")
    args = parser.parse_args()
    floods = Floods(args.binary or executable("tictactoe"), args.postgres)
    show("24,000 creations", floods.creations(6))
    show("48,000 creations", floods.creations(12))
    show("the same, --max-queue 1000", floods.creations(12, "--max-queue 1000"))
    show("batches for cold games", floods.cold_batches())
    show("8,000 streams", floods.streams())


if __name__ == "__main__":
    main()
