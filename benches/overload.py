"""The part of floods.py that measures a backend's heavy use, up to more than the server can do."""

import time
from collections.abc import Callable
from itertools import pairwise

import grpc
from fairness import KEY, LONG_MOVES
from harness import Figures, executable, figures_of, show, show_all
from one_caller import SERVICE, TIMED
from stubs import messages, services
from subject import Subject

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


def creations(subject: Subject, connections: int, flags: str = "") -> Figures:
    """4,000 calls on each connection, and beside them a batch of ten."""
    with subject.serve(flags) as client:
        load = (connections, 4000, SECONDS, KEY)
        flood = client.server.start_flood(f"{SERVICE}/CreateGame", b"", *load)
        batch = slowest_ms(lambda _: client.call("BatchCreateGames", games=[{}] * 10))
        return {"batch_ms": batch, **figures_of(flood)}


def cold_batches(subject: Subject) -> Figures:
    """16 batches for short cold games, and beside them a read of a long cold one."""
    with subject.serve("--cache-size 4MiB") as client:
        for number in range(PROBES):
            client.play_long(f"g{number}", LONG_MOVES)
        load = f"--work batch --games 64000 --calls 4 --duration {SECONDS}s --api-key {KEY}"
        flood = client.server.start_bench(load)
        while client.server.metrics()["loaded_events_total"] < 20_000 and flood.poll() is None:
            time.sleep(0.1)
        read = slowest_ms(lambda number: client.call("GetGame", game_id=f"g{number}"))
        return {"rate": figures_of(flood)["rate"], "long_read_ms": read}


def streams(subject: Subject) -> Figures:
    """One token's 8,000 streams of a long game, and beside them another game's stream."""
    with subject.serve() as client:
        for game_id, moves in (("long", LONG_MOVES), ("other", 100)):
            client.play_long(game_id, moves)
            client.call("AbortGame", game_id=game_id)
        token = client.call("IssueToken", game_id="long").token
        watch = messages.WatchGameRequest(game_id="long", after_version=0).SerializeToString()
        flood = client.server.start_flood(f"{SERVICE}/WatchGame", watch, 2, 4000, SECONDS, token)
        other = {"game_id": "other", "after_version": 0}
        catch_up = slowest_ms(lambda _: list(client.call("WatchGame", **other)))
        watchers = client.server.metrics()["watchers"]
        figures_of(flood)
        return {"watchers": watchers, "catch_up_ms": catch_up}


def move_on_new_connection(port: int, token: str, turn: int) -> float:
    """Returns the seconds that both players have left."""
    row, col = divmod(turn, 99)
    move = messages.MoveRequest(game_id="g", player=turn % 2 + 1, row=row, col=col)
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        bearer = [("authorization", f"Bearer {token}")]
        reply = services.GameServiceStub(channel).Move(move, metadata=bearer)
    return float(sum(bank.ToMicroseconds() for bank in reply.time_left) / 1e6)


def charges(subject: Subject) -> Figures:
    """Two players with tokens who answer at once, beside 48,000 creations in flight."""
    # Or the first player would pay for the wait for cargo.
    executable("flood")
    with subject.serve() as client:
        client.call("CreateGame", game_id="g", size=100, **TIMED)
        tokens = [client.call("IssueToken", game_id="g", player=n).token for n in (1, 2)]
        left = [move_on_new_connection(client.server.port, tokens[0], 0)]
        flood = client.server.start_flood(f"{SERVICE}/CreateGame", b"", 12, 4000, SECONDS, KEY)
        while flood.poll() is None:
            turn = len(left)
            left.append(move_on_new_connection(client.server.port, tokens[turn % 2], turn))
        figures_of(flood)
        most_charged = max(before - after for before, after in pairwise(left))
        return {"moves": len(left), "most_charged_ms": most_charged * 1000}


def measure(subject: Subject) -> None:
    show_all("4,000 creations, one connection", creations(subject, 1))
    show_all("24,000 creations", creations(subject, 6))
    show_all("48,000 creations", creations(subject, 12))
    show_all("the same, --max-queue 1000", creations(subject, 12, "--max-queue 1000"))
    show("players beside 48,000 creations", charges(subject))
    show("batches for cold games", cold_batches(subject))
    show("8,000 streams", streams(subject))
