#!/usr/bin/env python3
"""Measures the bots through a real server: proofs, punctuality, strength, and what they cost.

Needs grpcio and grpcio-tools. The parts `figrid` and `openings` need
`cargo install figrid-board@1.2.0 --features embed-weights,codebook-eval`.
"""

import argparse
import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from threading import Event
from typing import Any

import grpc
from harness import Figures, Server, interleave, scratch, serve, show
from stubs import messages, stub_for

Board = tuple[int, int]
Cell = tuple[int, int]
BOARDS = ((3, 3), (9, 5), (15, 5))
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
PERSON = "UNSPECIFIED"


class Client:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.stub = stub_for(server.url)

    def create(self, board: Board, seats: Sequence[str] = (PERSON, PERSON)) -> str:
        players = [messages.Player(bot=f"BOT_LEVEL_{seat}") for seat in seats]
        request = messages.CreateGameRequest(size=board[0], win_length=board[1], players=players)
        return str(self.stub.CreateGame(request).game.game_id)

    def move(self, game_id: str, cell: Cell, player: int) -> Any:
        request = messages.MoveRequest(game_id=game_id, row=cell[0], col=cell[1], player=player)
        return self.stub.Move(request)

    def suggest(self, game_id: str, think_ms: int) -> tuple[Cell, str, float]:
        """The move, its verdict, and the milliseconds that the call took."""
        think_time = timedelta(milliseconds=think_ms)
        request = messages.SuggestMoveRequest(game_id=game_id, think_time=think_time)
        started = time.monotonic()
        reply = self.stub.SuggestMove(request)
        took_ms = (time.monotonic() - started) * 1000
        verdict = messages.Verdict.Name(reply.verdict).removeprefix("VERDICT_")
        return (reply.cell.row, reply.cell.col), verdict, took_ms

    def states(self, game_id: str) -> Iterator[Any]:
        """The game after each event, or after several if they come quickly. Ends with the game."""
        seen = 0
        for _ in self.stub.WatchGame(messages.WatchGameRequest(game_id=game_id)):
            game = self.stub.GetGame(messages.GetGameRequest(game_id=game_id)).game
            if game.version > seen:
                seen = game.version
                yield game


@contextmanager
def connect() -> Iterator[Client]:
    with scratch() as folder, serve(folder / "bench.db") as server:
        yield Client(server)


def title(board: Board) -> str:
    return f"{board[0]} x {board[0]} with {board[1]}"


def show_results(name: str, results: Mapping[str, int]) -> None:
    counts = ", ".join(f"{result} {results[result]}" for result in ("wins", "draws", "losses"))
    print(f"{name:<36} {counts}", flush=True)


def proofs(client: Client, _: argparse.Namespace) -> None:
    for board in ((2, 2), (3, 3), (4, 3), (4, 4), (5, 4), (5, 5), (6, 4), (15, 4), (100, 100)):
        _cell, verdict, took_ms = client.suggest(client.create(board), 10_000)
        show(f"{title(board)}: {verdict}", {"ms": took_ms})


def punctuality(client: Client, _: argparse.Namespace) -> None:
    """Plays suggestions from an empty board, and from one with 1,000 scattered marks."""
    think_ms, rng = 20, random.Random(1)
    for length, players in ((5, 16), (50, 16), (100, 16), (5, 2), (12, 2), (50, 2), (100, 2)):
        times = []
        for marks in (0, 1000):
            game_id, player = client.create((100, length), [PERSON] * players), 1
            for index in rng.sample(range(10_000), marks):
                player = player and client.move(game_id, divmod(index, 100), player).next_player
            for _turn in range(25):
                if player:
                    cell, _verdict, took_ms = client.suggest(game_id, think_ms)
                    times.append(took_ms)
                    player = client.move(game_id, cell, player).next_player
        figures = {"calls": len(times), "think_ms": think_ms, "slowest_ms": max(times)}
        show(f"{title((100, length))}, {players} players", figures)


def show_match(name: str, summary: Any, entrant: str) -> None:
    [row] = (row for row in summary["table"] if row["name"] == entrant)
    show_results(name, row)
    print(f"  {summary['distinct_games']} distinct games, {summary['elo']}", flush=True)
    for row in summary["table"]:
        if row["crashes"] or row["illegal_moves"] or row["timeouts"]:
            raise RuntimeError(f"games were forfeited: {row}")


def figrid(client: Client, options: argparse.Namespace) -> None:
    """Figrid keeps 150 ms of its time in reserve, so it then thinks for the bot's 300 ms."""
    flags = f"--move-time 450ms --random-openings {options.games // 2}"
    summary = client.server.match(f"rival --engine figrid=pbrain-figrid --bot hard {flags}")
    show_match("hard - figrid", summary, "hard")
    moves = [row for row in client.server.records("") if row["is_opening"] == "false"]
    for name in ("hard", "figrid"):
        times = [int(row["think_ms"]) for row in moves if row["user_id"] == name]
        figures = {"mean": statistics.mean(times), "median": statistics.median(times)}
        show(f"{name}, ms a move", {**figures, "longest": max(times)})


def openings(client: Client, options: argparse.Namespace) -> None:
    """How even the random openings are, for an engine that had no part in choosing them."""
    entrants = "--engine a=pbrain-figrid --engine b=pbrain-figrid"
    flags = f"--move-time 200ms --random-openings {options.games // 2}"
    client.server.match(f"even {entrants} {flags}")
    winners = Counter(row["winner"] for row in client.server.records("--format results"))
    results = {"wins": winners["1"], "draws": winners["0"], "losses": winners["2"]}
    show_results("first seat - second seat", results)


def levels(client: Client, options: argparse.Namespace) -> None:
    for size, length in BOARDS:
        # Tic-tac-toe has too few openings.
        starts = f"--{'rounds' if size == 3 else 'random-openings'} {options.games // 2}"
        for better, worse in (("hard", "medium"), ("medium", "easy")):
            flags = f"--size {size} --win-length {length} {starts}"
            summary = client.server.match(f"{better}{size} --bot {better} --bot {worse} {flags}")
            show_match(f"{better} - {worse}, {title((size, length))}", summary, better)


def beginners_move(game: Any, rng: random.Random) -> Cell:
    """Completes a line, or else blocks one, or else plays next to one of its own marks."""
    size: int = game.size
    owners = {divmod(index, size): owner for index, owner in enumerate(game.cells)}
    free = [cell for cell, owner in owners.items() if not owner]

    def run(cell: Cell, rows: int, cols: int, player: int) -> int:
        ahead = (cell[0] + rows, cell[1] + cols)
        return 1 + run(ahead, rows, cols, player) if owners.get(ahead) == player else 0

    def longest(cell: Cell, player: int) -> int:
        return 1 + max(run(cell, r, c, player) + run(cell, -r, -c, player) for r, c in DIRECTIONS)

    me = game.next_player
    wishes = ((me, game.win_length), (3 - me, game.win_length), (me, 2))
    choices = ([cell for cell in free if longest(cell, who) >= length] for who, length in wishes)
    return rng.choice(next(filter(None, choices), free))


def as_beginner(client: Client, board: Board, seed: int, seat: int) -> int:
    rng = random.Random(seed)
    game_id = client.create(board, (PERSON, "EASY") if seat == 1 else ("EASY", PERSON))
    for game in client.states(game_id):
        if game.next_player == seat:
            client.move(game_id, beginners_move(game, rng), seat)
    return int(game.winner)


def beginner(client: Client, options: argparse.Namespace) -> None:
    for board in BOARDS:
        results: Counter[str] = Counter()
        for seed in range(options.games):
            seat = 1 + seed % 2
            winner = as_beginner(client, board, seed, seat)
            results[{seat: "wins", 0: "draws"}.get(winner, "losses")] += 1
        show_results(f"beginner - easy, {title(board)}", results)


def pool(client: Client, options: argparse.Namespace) -> None:
    """Ordinary moves, alone and while more callers ask for searches than the pool takes."""
    game_id, flags = client.create((15, 5)), "--connections 1 --calls 16 --duration 3s"

    def keep_asking(done: Event) -> int:
        refused = 0
        while not done.is_set():
            try:
                client.suggest(game_id, 1000)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
                    raise
                refused += 1
                done.wait(0.02)
        return refused

    def with_pool_full() -> Figures:
        done = Event()
        with ThreadPoolExecutor(callers) as threads:
            asking = [threads.submit(keep_asking, done) for _ in range(callers)]
            try:
                figures = client.server.bench(flags)
            finally:
                done.set()
        refused = sum(caller.result() for caller in asking)
        if not refused:
            raise RuntimeError("the pool was never full")
        return {**figures, "searches_refused": refused}

    callers = (os.cpu_count() or 1) + 1
    runs: dict[str, Callable[[], Figures]] = {
        "moves, no searches": partial(client.server.bench, flags),
        "moves, pool full": with_pool_full,
    }
    interleave(options.rounds, runs)


def main() -> None:
    functions = (proofs, punctuality, figrid, openings, levels, beginner, pool)
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--games", type=int, default=100, help="games in each match")
    parser.add_argument("--rounds", type=int, default=3, help="rounds of the part `pool`")
    options = parser.parse_args()
    for name in options.only or parts:
        with connect() as client:
            parts[name](client, options)


if __name__ == "__main__":
    main()
