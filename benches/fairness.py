#!/usr/bin/env python3
"""Measures what long games cost, and what one greedy caller does to the others. Linux only.

Needs grpcio and grpcio-tools.
"""

import argparse
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import grpc
from harness import Figures, Server, builds, scratch, serve, show
from stubs import messages, stub_for

KEY = "a-key-for-this-benchmark"
AS_BACKEND = [("authorization", f"Bearer {KEY}")]
LONG_GAMES, LONG_MOVES = 200, 9990
FLOOD_SECONDS = 4


class Client:
    def __init__(self, server: Server) -> None:
        self.server, self.stub = server, stub_for(server.url)

    def call(self, rpc: str, **fields: object) -> Any:
        request = getattr(messages, f"{rpc}Request")(**fields)
        return getattr(self.stub, rpc)(request, metadata=AS_BACKEND)

    def play_long(self, game_id: str, count: int) -> None:
        self.call("CreateGame", game_id=game_id, size=100)
        self.fill_board(game_id, count)

    def fill_board(self, game_id: str, count: int) -> None:
        """Shifts every second row, so that no line is ever complete."""
        moves = [
            {"game_id": game_id, "player": n % 2 + 1, "row": n // 100, "col": (n + n // 200) % 100}
            for n in range(count)
        ]
        for first in range(0, count, 4000):
            self.call("BatchMove", moves=moves[first : first + 4000])

    def bystander(self, goes_on: Callable[[], bool]) -> Figures:
        """Creates games and moves in them, one call at a time."""
        waits, refused = [], 0
        while goes_on():
            started = time.monotonic()
            try:
                game_id = self.call("CreateGame").game.game_id
                waits.append(time.monotonic() - started)
                started = time.monotonic()
                self.call("Move", game_id=game_id, player=1, row=0, col=0)
            except grpc.RpcError:
                refused += 1
            waits.append(time.monotonic() - started)
            time.sleep(0.01)
        return {
            "median_ms": statistics.median(waits) * 1000,
            "slowest_ms": max(waits) * 1000,
            "refused_percent": 100 * refused / len(waits),
            "peak_mb": self.server.megabytes("VmHWM"),
        }

    def beside_flood(self, rpc: str, count: int, **fields: object) -> Figures:
        token = self.call("IssueToken", game_id="g0", player=2).token
        arguments = (self.server.url, token, rpc, count, fields)
        flooder = get_context("spawn").Process(target=flood, args=arguments)
        flooder.start()
        return self.bystander(flooder.is_alive)


def flood(url: str, token: str, rpc: str, count: int, fields: dict[str, object]) -> None:
    method, request = getattr(stub_for(url), rpc), getattr(messages, f"{rpc}Request")(**fields)
    metadata, end = [("authorization", f"Bearer {token}")], time.monotonic() + FLOOD_SECONDS
    while time.monotonic() < end:
        for call in [method.future(request, metadata=metadata) for _ in range(count)]:
            call.exception()


class Cases:
    """Each starts from its own copy of a database with the long games in progress."""

    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        with self.serve("long.db") as client:
            for number in range(LONG_GAMES):
                client.play_long(f"g{number}", LONG_MOVES)
            client.play_long("short", LONG_MOVES // 10)

    @contextmanager
    def serve(self, name: str, flags: str = "") -> Iterator[Client]:
        with serve(self.folder / name, f"--api-key {KEY} {flags}", self.binary) as server:
            yield Client(server)

    def copy(self, source: str, name: str) -> str:
        shutil.copy(self.folder / source, self.folder / name)
        # Or the server's first sync would write the copy out, and be timed for it.
        os.sync()
        return name

    def start_up(self) -> Figures:
        with self.serve(self.copy("long.db", "over.db")) as client:
            for number in range(LONG_GAMES):
                client.call("AbortGame", game_id=f"g{number}")
            with self.serve("empty.db") as empty:
                return {
                    "start_ms": client.server.start_seconds * 1000,
                    "when_empty_ms": empty.server.start_seconds * 1000,
                }

    def cold_reads(self) -> Figures:
        with self.serve("over.db") as client, ThreadPoolExecutor(100) as pool:
            cpu = client.server.cpu_ms
            return {
                "cpu_ms_of_one_read": cpu(lambda: client.call("GetGame", game_id="g0")),
                "of_100_at_once": cpu(
                    lambda: list(
                        pool.map(lambda _: client.call("GetGame", game_id="g1"), range(100))
                    )
                ),
                "of_a_list_page": cpu(lambda: client.call("ListGames")),
            }

    def paging(self) -> Figures:
        def read(client: Client, game_id: str, events: int) -> None:
            for after in range(0, events, 100):
                client.call("ListEvents", game_id=game_id, after_version=after, page_size=100)

        with self.serve("over.db") as client:
            short = client.server.cpu_ms(lambda: read(client, "short", LONG_MOVES // 10))
            long = client.server.cpu_ms(lambda: read(client, "g0", LONG_MOVES))
            return {"cpu_at_10x_the_moves": long / short}

    def retention(self) -> Figures:
        def wait_for_the_last(client: Client) -> None:
            while client.call("ListGames", status="GAME_STATUS_ABORTED", page_size=1).games:
                time.sleep(0.5)

        database = self.copy("over.db", "case.db")
        with self.serve(database, "--retention 1s") as client, ThreadPoolExecutor() as pool:
            started, deleted = time.monotonic(), pool.submit(wait_for_the_last, client)
            figures = client.bystander(lambda: not deleted.done())
            deleted.result()
            return {**figures, "done_after_s": time.monotonic() - started}

    def old_versions(self) -> Figures:
        with self.serve(self.copy("over.db", "case.db")) as client:
            return client.beside_flood("GetGame", 1000, game_id="g0", version=LONG_MOVES - 1)

    def large_boards(self) -> Figures:
        with self.serve(self.copy("over.db", "case.db")) as client:
            return client.beside_flood("GetGame", 4000, game_id="g0")

    def refused_moves(self) -> Figures:
        with self.serve(self.copy("over.db", "case.db")) as client:
            return client.beside_flood("Move", 4000, game_id="g0", player=2, row=0, col=0)

    def full_queue(self) -> Figures:
        with self.serve("batches.db", "--max-queue 32000") as client:
            flags = f"--api-key {KEY} --work batch --games 100000 --connections 3 --calls 32"
            load = client.server.start_bench(f"{flags} --duration {FLOOD_SECONDS}s")
            return client.bystander(lambda: load.poll() is None)

    def many_bots(self) -> Figures:
        """The bots are on turn at once. One that is late loses before a third mark is made."""
        game = {"size": 15, "win_length": 5, "move_timeout": timedelta(seconds=2)}
        players = [{}, {"bot": "BOT_LEVEL_HARD"}]
        ids = [f"b{number}" for number in range(2000)]
        with self.serve("bots.db") as client:
            games = [{**game, "game_id": it, "players": players} for it in ids]
            client.call("BatchCreateGames", games=games)
            moves = [{"game_id": it, "player": 1, "row": 7, "col": 7} for it in ids]
            client.call("BatchMove", moves=moves)
            time.sleep(5)
            winners = [client.call("GetGame", game_id=it).game.winner for it in ids]
            return {"bots_that_moved_in_time": winners.count(2)}

    def long_suggestion(self) -> Figures:
        with self.serve("bots.db", "--search-threads 1") as client, ThreadPoolExecutor() as pool:
            client.call("CreateGame", game_id="open", size=15, win_length=5)
            client.call("Move", game_id="open", player=1, row=7, col=7)
            thinking = pool.submit(
                client.call, "SuggestMove", game_id="open", think_time=timedelta(seconds=10)
            )
            time.sleep(0.5)
            started = time.monotonic()
            client.call("CreateGame", game_id="easy", players=[{"bot": "BOT_LEVEL_EASY"}, {}])
            next(client.call("WatchGame", game_id="easy", after_version=1))
            waited = time.monotonic() - started
            thinking.result()
            return {"easy_bot_ms": waited * 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="an earlier release's binary, to measure it too")
    with scratch() as folder:
        all_cases = {}
        for name, binary in builds(parser.parse_args().release).items():
            (folder / name).mkdir()
            all_cases[name] = Cases(binary, folder / name)
        for case in (
            Cases.start_up,
            Cases.cold_reads,
            Cases.paging,
            Cases.retention,
            Cases.old_versions,
            Cases.large_boards,
            Cases.refused_moves,
            Cases.full_queue,
            Cases.many_bots,
            Cases.long_suggestion,
        ):
            for name, cases in all_cases.items():
                show(f"{case.__name__}, {name}", case(cases))


if __name__ == "__main__":
    main()
