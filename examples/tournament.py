"""Runs a round robin of standard gomoku on clocks, and builds its table from the feed.

Kill it or the server at any point and run it again: no game is played or counted twice.

Usage: tournament.py ADDRESS NAME SQLITE_FILE
"""

import itertools
import random
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from google.protobuf.duration_pb2 import Duration
from play import METADATA, TRANSIENT, with_retries

from tictactoe.v1 import game_pb2 as pb
from tictactoe.v1.game_pb2_grpc import GameServiceStub

ENTRANTS = ["ann", "bob", "cy"]
SIZE = 15
OPENINGS = [[(7, 7), (6, 7), (5, 7)], [(7, 7), (6, 8), (5, 9)]]
CLOCK = pb.TimeControl(
    initial=Duration(seconds=5), increment=Duration(seconds=1), first_move=Duration(seconds=5)
)
# Without pings, a stream from a server that vanished would stay silent for ever.
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]
# Players must be back within the 5 s that an outage gives them.
RECONNECT = [("grpc.max_reconnect_backoff_ms", 1000)]
SCHEMA = """
    CREATE TABLE IF NOT EXISTS cursor AS SELECT 0 AS position, 0 AS games;
    CREATE TABLE IF NOT EXISTS scores (user_id TEXT PRIMARY KEY, points REAL NOT NULL);
"""


def choose(game: pb.Game) -> int:
    """Stands in for an entrant, who thinks a little and then extends a row of their own."""
    time.sleep(0.2)

    def promise(cell: int) -> tuple[int, float]:
        row = game.cells[cell - cell % SIZE : cell]
        run = itertools.takewhile(lambda owner: owner == game.next_player, reversed(row))
        return len(list(run)), random.random()

    return max((cell for cell, owner in enumerate(game.cells) if owner == 0), key=promise)


def play(service: GameServiceStub, name: str, number: int, users: tuple[str, str]) -> None:
    # With our own id, creating a game again finds the one that is there.
    create = pb.CreateGameRequest(
        game_id=f"{name}-{number}",
        size=SIZE,
        win_length=5,
        exact_length=True,
        players=[pb.Player(user_id=user) for user in users],
        time_control=CLOCK,
        opening=[pb.Cell(row=row, col=col) for row, col in OPENINGS[number % len(OPENINGS)]],
        labels={"tournament": name},
    )
    game = with_retries(partial(service.CreateGame, create)).game
    while game.status == pb.GAME_STATUS_IN_PROGRESS:
        row, col = divmod(choose(game), SIZE)
        move = pb.MoveRequest(
            game_id=game.game_id,
            player=game.next_player,
            row=row,
            col=col,
            expected_version=game.version,
        )
        try:
            with_retries(partial(service.Move, move))
        except grpc.RpcError as error:
            # Something else came first, such as a flag or a ruling.
            if error.code() != grpc.StatusCode.ABORTED:
                raise
        game = with_retries(partial(service.GetGame, pb.GetGameRequest(game_id=game.game_id))).game


def score(db: sqlite3.Connection, ending: pb.Event) -> None:
    db.execute("UPDATE cursor SET games = games + 1")
    for number, player in enumerate(ending.players, start=1):
        points = 0.5 if ending.status == pb.GAME_STATUS_DRAW else float(ending.winner == number)
        db.execute(
            "INSERT INTO scores VALUES (?, ?) ON CONFLICT DO UPDATE SET points = points + ?",
            (player.user_id, points, points),
        )


def count(service: GameServiceStub, db: sqlite3.Connection, name: str, games: int) -> None:
    (position,) = db.execute("SELECT position FROM cursor").fetchone()
    request = pb.WatchEventsRequest(
        after_position=position, labels={"tournament": name}, endings_only=True
    )
    for message in service.WatchEvents(request, metadata=METADATA):
        endings = [event for event in message.events if not event.HasField("deleted")]
        # One transaction: the scores and the cursor are saved together, or not at all.
        with db:
            for ending in endings:
                score(db, ending)
            db.execute("UPDATE cursor SET position = ?", (message.position,))
        for ending in endings:
            print(ending.game_id, pb.EndReason.Name(ending.end_reason), file=sys.stderr, flush=True)
        if db.execute("SELECT games FROM cursor").fetchone() == (games,):
            return


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    address, name, path = sys.argv[1:]
    db = sqlite3.connect(path)
    db.executescript(SCHEMA)
    pairings = list(itertools.permutations(ENTRANTS, 2))
    with (
        grpc.insecure_channel(address, KEEPALIVE + RECONNECT) as channel,
        ThreadPoolExecutor(len(ENTRANTS)) as boards,
    ):
        service = GameServiceStub(channel)
        for number, users in enumerate(pairings):
            boards.submit(play, service, name, number, users).add_done_callback(
                lambda game: game.result()
            )
        while True:
            try:
                count(service, db, name, len(pairings))
                break
            except grpc.RpcError as error:
                if error.code() not in TRANSIENT:
                    sys.exit(f"{error.code().name}: {error.details()}")
            time.sleep(1)
    for user, points in db.execute("SELECT * FROM scores ORDER BY points DESC, user_id"):
        print(user, points)


if __name__ == "__main__":
    main()
