"""Plays one game, and repeats any call whose outcome is unknown.

Usage: play.py ADDRESS GAME_ID WINNER LOSER
"""

import os
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from tictactoe.v1 import game_pb2 as pb
from tictactoe.v1.game_pb2_grpc import GameServiceStub

MOVES = [(0, 0), (0, 1), (1, 1), (0, 2), (2, 2)]
KEY = os.environ.get("TICTACTOE_API_KEY")
METADATA = (("authorization", f"Bearer {KEY}"),) if KEY else ()
# Players must be back within the 5 s that an outage gives them.
RECONNECT = [("grpc.max_reconnect_backoff_ms", 1000)]
PATIENCE_SECONDS = 60
TRANSIENT = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}

Reply = TypeVar("Reply")


def with_retries(call: Callable[..., Reply]) -> Reply:
    give_up, pause = time.monotonic() + PATIENCE_SECONDS, 0.1
    while True:
        try:
            return call(timeout=5, metadata=METADATA)
        except grpc.RpcError as error:
            if error.code() not in TRANSIENT or time.monotonic() > give_up:
                raise
            print(f"retrying after {error.code().name}", file=sys.stderr)
        time.sleep(pause * random.uniform(1, 2))
        pause = min(pause * 2, 1)


def reason(error: grpc.RpcError) -> str:
    """The name to branch on, such as CELL_OCCUPIED."""
    status = rpc_status.from_call(error) if isinstance(error, grpc.Call) else None
    info = ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        return str(info.reason)
    return error.code().name


def play(service: GameServiceStub, game_id: str, users: list[str]) -> pb.Game:
    # Our own id makes the creation safe to repeat, and `expected_version` each move.
    create = pb.CreateGameRequest(game_id=game_id, players=[pb.Player(user_id=u) for u in users])
    with_retries(partial(service.CreateGame, create))
    for turn, (row, col) in enumerate(MOVES):
        move = pb.MoveRequest(
            game_id=game_id, player=turn % 2 + 1, row=row, col=col, expected_version=turn + 1
        )
        with_retries(partial(service.Move, move))
    return with_retries(partial(service.GetGame, pb.GetGameRequest(game_id=game_id))).game


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    address, game_id, *users = sys.argv[1:]
    with grpc.insecure_channel(address, RECONNECT) as channel:
        try:
            game = play(GameServiceStub(channel), game_id, users)
        except grpc.RpcError as error:
            sys.exit(f"{reason(error)}: {error.details()}")
    print(*game.board, f"{game.players[game.winner - 1].user_id} wins", sep="\n")


if __name__ == "__main__":
    main()
