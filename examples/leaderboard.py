"""Counts each user's wins from the feed, exactly once, whenever it or the server is killed.

Usage: leaderboard.py ADDRESS SQLITE_FILE
"""

import os
import sqlite3
import sys
import time

import grpc

from tictactoe.v1 import game_pb2 as pb
from tictactoe.v1.game_pb2_grpc import GameServiceStub

KEY = os.environ.get("TICTACTOE_API_KEY")
METADATA = (("authorization", f"Bearer {KEY}"),) if KEY else ()
TRANSIENT = {grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED}
# Without pings, a stream from a server that vanished would stay silent for ever.
KEEPALIVE = [("grpc.keepalive_time_ms", 30_000), ("grpc.http2.max_pings_without_data", 0)]
SCHEMA = """
    CREATE TABLE IF NOT EXISTS cursor AS SELECT 0 AS position;
    CREATE TABLE IF NOT EXISTS scores (user_id TEXT PRIMARY KEY, wins INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS seats (
        game_id TEXT, player INTEGER, user_id TEXT, PRIMARY KEY (game_id, player));
"""


def apply(db: sqlite3.Connection, event: pb.Event) -> None:
    # Only `created` names the users, and the game may be deleted before we could ask for it.
    for number, player in enumerate(event.created.players, start=1):
        if player.user_id:
            db.execute(
                "INSERT INTO seats VALUES (?, ?, ?)", (event.game_id, number, player.user_id)
            )
    if event.status == pb.GAME_STATUS_WON:
        db.execute(
            """INSERT INTO scores SELECT user_id, 1 FROM seats WHERE game_id = ? AND player = ?
               ON CONFLICT (user_id) DO UPDATE SET wins = wins + 1""",
            (event.game_id, event.winner),
        )
    if event.status != pb.GAME_STATUS_IN_PROGRESS:
        db.execute("DELETE FROM seats WHERE game_id = ?", (event.game_id,))


def follow(service: GameServiceStub, db: sqlite3.Connection) -> None:
    (position,) = db.execute("SELECT position FROM cursor").fetchone()
    request = pb.WatchEventsRequest(after_position=position)
    for message in service.WatchEvents(request, metadata=METADATA):
        # One transaction: the scores and the cursor are saved together, or not at all.
        with db:
            for event in message.events:
                apply(db, event)
            db.execute("UPDATE cursor SET position = ?", (message.position,))
        if not message.events or any(event.winner for event in message.events):
            top = db.execute("SELECT user_id, wins FROM scores ORDER BY wins DESC, 1 LIMIT 10")
            print(dict(top), flush=True)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    db = sqlite3.connect(sys.argv[2])
    db.executescript(SCHEMA)
    with grpc.insecure_channel(sys.argv[1], KEEPALIVE) as channel:
        while True:
            try:
                follow(GameServiceStub(channel), db)
            except grpc.RpcError as error:
                if error.code() not in TRANSIENT:
                    sys.exit(f"{error.code().name}: {error.details()}")
                print(f"resuming after {error.code().name}", file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    main()
