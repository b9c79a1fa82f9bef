"""Runs a round robin of standard gomoku on clocks, and builds its table from the feed.

Each pair plays each opening from both sides. An ABSENT entrant never comes, and so loses on time.
Kill it or the server at any point and run it again: no game is played or counted twice.

Usage: tournament.py ADDRESS NAME SQLITE_FILE [ABSENT...]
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
from play import METADATA, TRANSIENT, reason, with_retries

from tictactoe.v1 import game_pb2 as pb
from tictactoe.v1.game_pb2_grpc import GameServiceStub

ENTRANTS = ["ann", "bob", "cy"]
BOARDS = 6
SIZE = 15
OPENINGS = [[(7, 7), (6, 7), (5, 7)], [(7, 7), (6, 8), (5, 9)]]
CLOCK = pb.TimeControl(
    initial=Duration(seconds=5),
    increment=Duration(seconds=1),
    first_move=Duration(seconds=5),
    forfeit_no_shows=True,
)
# Without pings, a stream from a server that vanished would stay silent for ever.
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]
# Players must be back within the 5 s that an outage gives them.
RECONNECT = [("grpc.max_reconnect_backoff_ms", 1000)]
SCHEMA = """
    CREATE TABLE IF NOT EXISTS cursor AS SELECT 0 AS position;
    CREATE TABLE IF NOT EXISTS results (
        game_id TEXT, user_id TEXT, points REAL NOT NULL, PRIMARY KEY (game_id, user_id)
    );
"""
TABLE = "SELECT user_id, sum(points) AS total FROM results GROUP BY 1 ORDER BY total DESC, user_id"


def choose(game: pb.Game) -> int:
    """Stands in for an entrant, who thinks a little and then extends a row of their own."""
    time.sleep(0.2)

    def promise(cell: int) -> tuple[int, float]:
        row = game.cells[cell - cell % SIZE : cell]
        run = itertools.takewhile(lambda owner: owner == game.next_player, reversed(row))
        return len(list(run)), random.random()

    return max((cell for cell, owner in enumerate(game.cells) if owner == 0), key=promise)


def pairings(name: str) -> list[pb.CreateGameRequest]:
    games = itertools.product(OPENINGS, itertools.permutations(ENTRANTS, 2))
    return [
        pb.CreateGameRequest(
            # With our own id, creating a game again finds the one that is there.
            game_id=f"{name}-{number}",
            size=SIZE,
            win_length=5,
            exact_length=True,
            players=[pb.Player(user_id=user) for user in users],
            time_control=CLOCK,
            opening=[pb.Cell(row=row, col=col) for row, col in opening],
            labels={"tournament": name},
        )
        for number, (opening, users) in enumerate(games)
    ]


def play(service: GameServiceStub, create: pb.CreateGameRequest, absent: list[str]) -> None:
    game = with_retries(partial(service.CreateGame, create)).game
    while game.status == pb.GAME_STATUS_IN_PROGRESS:
        if game.players[game.next_player - 1].user_id in absent:
            return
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
            if reason(error) not in ("VERSION_MISMATCH", "GAME_PAUSED", "GAME_OVER"):
                raise
        game = with_retries(partial(service.GetGame, pb.GetGameRequest(game_id=game.game_id))).game


def score(db: sqlite3.Connection, ending: pb.Event) -> None:
    """A later ending of the same game overrules this one, and takes its place."""
    for number, player in enumerate(ending.players, start=1):
        points = 0.5 if ending.status == pb.GAME_STATUS_DRAW else float(ending.winner == number)
        result = (ending.game_id, player.user_id, points)
        db.execute("REPLACE INTO results VALUES (?, ?, ?)", result)


def count(service: GameServiceStub, db: sqlite3.Connection, name: str, games: int) -> None:
    """Reads the feed until every game has a result, and no earlier ruling is left unread."""
    now = service.WatchEvents(pb.WatchEventsRequest(from_now=True), metadata=METADATA)
    head = next(now).position
    now.cancel()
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
        (finished,) = db.execute("SELECT count(DISTINCT game_id) FROM results").fetchone()
        if finished == games and message.position >= head:
            return


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    address, name, path, *absent = sys.argv[1:]
    db = sqlite3.connect(path)
    db.executescript(SCHEMA)
    games = pairings(name)
    with (
        grpc.insecure_channel(address, KEEPALIVE + RECONNECT) as channel,
        ThreadPoolExecutor(BOARDS) as boards,
    ):
        service = GameServiceStub(channel)
        for game in games:
            boards.submit(play, service, game, absent).add_done_callback(lambda it: it.result())
        while True:
            try:
                count(service, db, name, len(games))
                break
            except grpc.RpcError as error:
                if error.code() not in TRANSIENT:
                    sys.exit(f"{error.code().name}: {error.details()}")
            time.sleep(1)
    for user, points in db.execute(TABLE):
        print(user, points)


if __name__ == "__main__":
    main()
