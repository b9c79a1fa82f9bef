"""The part of floods.py that measures what one caller without the API key costs a player."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from typing import Any

import grpc
import raw_client
from fairness import LONG_MOVES, Client
from harness import Figures, show_all
from raw_client import Flood
from stubs import messages, services
from subject import Subject

SERVICE = "/tictactoe.v1.GameService"
HEALTH = "/grpc.health.v1.Health"
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
SECONDS = 6
PLAYER_TIMEOUT = 10
ROUND = {"round": "1"}
PLAYED = {"game_id": "played", "size": 19, "labels": ROUND}
TIMED = {"time_control": {"initial": {"seconds": 900}}}


def call(rpc: str, credential: str, **fields: object) -> Flood:
    message = getattr(messages, f"{rpc}Request")(**fields).SerializeToString()
    return Flood(f"{SERVICE}/{rpc}", message, credential, connections=8, calls=4000)


def floods(client: Client) -> Iterator[tuple[str, Flood]]:
    """Makes the games that they need."""
    client.call("CreateGame", game_id="own")
    client.play_long("long", LONG_MOVES)
    client.call("CreateGame", **PLAYED)
    seat = client.call("IssueToken", game_id="own", player=2).token
    watcher = client.call("IssueToken", game_id="played").token
    reader = client.call("IssueToken", game_id="long").token
    spectator = client.call("IssueToken", labels=ROUND).token

    move = call("Move", seat, game_id="own", player=2, row=0, col=0)
    wrong = replace(move, credential=seat[:-4] + "AAAA")
    half = replace(move, message=bytes(16_000), connections=6, sends_whole=False)
    small_read = replace(call("GetGame", seat, game_id="own"), connections=11_000, calls=1)
    small_unread = replace(small_read, reads_replies=False)
    read = call("GetGame", reader, game_id="long")
    history = replace(call("ListEvents", reader), message=json.dumps({"gameId": "long"}).encode())
    stream = call("WatchGame", watcher, game_id="played")
    unread_stream = replace(stream, connections=11_000, calls=1, reads_replies=False)
    replay = call("WatchGame", reader, game_id="long", after_version=0)
    feed = call("WatchEvents", spectator, labels=ROUND, from_now=True)
    # In protobuf: the file that has this symbol.
    describe = Flood(REFLECTION, b"\x22\x18tictactoe.v1.GameService", connections=8, calls=4000)

    yield "refused moves, a seat's token", move
    yield "the same, 4 connections", replace(move, connections=4)
    yield "refused moves, a wrong token", wrong
    yield "the same, 8,000 connections", replace(wrong, connections=8000, calls=4)
    yield "cancelled moves", replace(move, cancels=True)
    yield "health checks", Flood(f"{HEALTH}/Check", connections=8, calls=4000)
    yield "reflection", describe
    yield "pings", Flood(connections=500, pings=4000)
    yield "histories as JSON", replace(history, connections=2)
    yield "idle connections", Flood(connections=15_000)
    yield "half requests, a token", half
    yield "the same, 11,000 connections", replace(small_read, sends_whole=False)
    yield "half requests to health", replace(half, path=f"{HEALTH}/Check", credential="")
    yield "health streams", Flood(f"{HEALTH}/Watch", connections=20, calls=4000)
    yield "unread replies", replace(read, connections=3, reads_replies=False)
    yield "small ones, 11,000 connections", replace(small_unread, connects_per_second=2000)
    yield "the same, all 11,000 at once", small_unread
    yield "unread refusals", replace(wrong, connections=200, reads_socket=False)
    yield "unread streams", replace(replay, connections=3, reads_replies=False)
    yield "short ones, 11,000 connections", replace(unread_stream, connects_per_second=2000)
    yield "streams of the player's game", replace(stream, connections=4)
    yield "streams of the player's round", replace(feed, connections=4)


class Player:
    """Plays both seats of the game `played`, and connects anew for each turn."""

    def __init__(self, client: Client, port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self.tokens = [client.call("IssueToken", game_id="played", player=n).token for n in (1, 2)]
        self.moves, self.failures = 0, 0
        self.waits: list[float] = []

    def play_while(self, goes_on: Callable[[], bool]) -> None:
        while goes_on():
            self.take_turn()
            time.sleep(0.2)

    def take_turn(self) -> None:
        started = time.monotonic()
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(self.address, options) as channel:
            try:
                self.read_watch_and_move(services.GameServiceStub(channel))
            except grpc.RpcError:
                self.failures += 1
        self.waits.append(time.monotonic() - started)

    def read_watch_and_move(self, stub: Any) -> None:
        """The history comes from the database, which needs its files."""
        seat = self.moves % 2
        bearer = [("authorization", f"Bearer {self.tokens[seat]}")]
        settings = {"metadata": bearer, "timeout": PLAYER_TIMEOUT}
        stub.ListEvents(messages.ListEventsRequest(game_id="played"), **settings)
        next(stub.WatchGame(messages.WatchGameRequest(game_id="played"), **settings))
        row, col = divmod(self.moves, 18)
        move = {"player": seat + 1, "row": row, "col": col, "expected_version": self.moves + 1}
        stub.Move(messages.MoveRequest(game_id="played", **move), **settings)
        self.moves += 1

    def figures(self) -> Figures:
        return {"slowest_turn_ms": max(self.waits) * 1000, "failed_turns": self.failures}


class Clock:
    """The clock of a game in which nobody moves."""

    def __init__(self, client: Client) -> None:
        self.client = client
        client.call("CreateGame", game_id="timed", **TIMED)
        self.first_deadline, self.started = self.deadline(), time.monotonic()

    def deadline(self) -> float:
        deadline = self.client.call("GetGame", game_id="timed").game.move_deadline
        return float(deadline.ToMicroseconds() / 1e6)

    def counted_share(self) -> float:
        """How much of the time since the game's creation it has counted."""
        elapsed = time.monotonic() - self.started
        # Until an outage that was under way has been recorded.
        time.sleep(1)
        return max(0, 1 - (self.deadline() - self.first_deadline) / elapsed)


def cost_of(flood: Flood, client: Client) -> Figures:
    server, player = client.server, Player(client, client.server.port)
    server.reset_peak_memory()
    memory = server.mebibytes()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        # Starts the process before the clock.
        pool.submit(raw_client.run, server.port, Flood(connections=0), 0).result()
        clock = Clock(client)
        flooding = pool.submit(raw_client.run, server.port, flood, SECONDS)
        player.play_while(lambda: not flooding.done())
    return {
        "clocks": clock.counted_share(),
        **player.figures(),
        "added_mib": server.mebibytes("VmHWM") - memory,
        "ended_calls": flooding.result()["ended"],
        "closed_connections": flooding.result()["closed"],
    }


def with_few_files(subject: Subject) -> Figures:
    with replace(subject, launcher=("prlimit", "--nofile=1024")).serve() as client:
        client.call("CreateGame", **PLAYED)
        return cost_of(Flood(connections=1100), client)


def measure(subject: Subject) -> None:
    with subject.serve() as client:
        names = [name for name, _ in floods(client)]
    for name in names:
        with subject.serve() as client:
            show_all(name, cost_of(dict(floods(client))[name], client))
    show_all("idle connections, 1,024 files", with_few_files(subject))
