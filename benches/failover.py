#!/usr/bin/env python3
"""Measures how long moves stall in a failover of PostgreSQL, and checks that none is lost.

Two replicas name both a primary and its synchronous standby in their URL. Callers play on them, and
retry as the manual says. Needs Debian's postgresql, and for Patroni its patroni, python3-etcd and
etcd-server.
"""

import argparse
import http.client
import json
import signal
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

from harness import Figures, Server, serve, show_all
from standby import Pair, managed_by_hand, managed_by_patroni

CALLERS = 32
SIZE = 100
STEADY_SECONDS = 3
TIMEOUT_SECONDS = 120


class Caller(threading.Thread):
    """Plays one long game, and notes when each move was acknowledged."""

    def __init__(self, server: Server, game_id: str) -> None:
        super().__init__(daemon=True)
        self.game_id = game_id
        self.acknowledged: list[float] = []
        self.stopping = False
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
        server.call("CreateGame", gameId=game_id, size=SIZE)

    def run(self) -> None:
        while not self.stopping:
            count = len(self.acknowledged)
            move = {"gameId": self.game_id, "expectedVersion": count + 1, **nth_move(count)}
            headers = {"content-type": "application/json"}
            path = "/tictactoe.v1.GameService/Move"
            self.connection.request("POST", path, json.dumps(move), headers)
            reply = self.connection.getresponse()
            text = reply.read()
            if reply.status == 200:
                self.acknowledged.append(time.monotonic())
            elif reply.status == 503:
                time.sleep(0.05)
            else:
                raise RuntimeError(text)

    def lost_moves(self, server: Server) -> int:
        stored: list[dict[str, int]] = []
        page: dict[str, Any] = {"hasMore": True}
        while page.get("hasMore"):
            page = server.call("ListEvents", gameId=self.game_id, afterVersion=len(stored) + 1)
            stored += [event["moved"] for event in page.get("events", [])]
        played = map(nth_move, range(len(self.acknowledged)))
        return sum(stored[n : n + 1] != [move] for n, move in enumerate(played))


def nth_move(count: int) -> dict[str, int]:
    """These complete no line."""
    row = count // SIZE
    return {"player": count % 2 + 1, "row": row, "col": (count + row // 2) % SIZE}


def wait_for_moves_after(start: float, callers: list[Caller]) -> None:
    while not all(caller.acknowledged and caller.acknowledged[-1] > start for caller in callers):
        if time.monotonic() > start + TIMEOUT_SECONDS or not all(map(Caller.is_alive, callers)):
            raise RuntimeError("a caller could not go on")
        time.sleep(0.05)


def measure(pair: AbstractContextManager[Pair], fail_over: Callable[[Pair], object]) -> Figures:
    """The figures are those of the caller who waited longest."""
    with ExitStack() as stack:
        hosts = stack.enter_context(pair)
        servers = [stack.enter_context(serve(hosts.url)) for _ in range(2)]
        callers = [Caller(servers[number % 2], f"game-{number}") for number in range(CALLERS)]
        for caller in callers:
            caller.start()
        time.sleep(STEADY_SECONDS)
        fail_over(hosts)
        promoted = hosts.wait_for_promotion()
        wait_for_moves_after(promoted + STEADY_SECONDS, callers)
        for caller in callers:
            caller.stopping = True
        for caller in callers:
            caller.join()
        gaps = [max(pairwise(it.acknowledged), key=lambda gap: gap[1] - gap[0]) for it in callers]
        return {
            "stall_s": max(end - start for start, end in gaps),
            "after_promotion_s": max(end for _, end in gaps) - promoted,
            "moves": sum(len(caller.acknowledged) for caller in callers),
            "lost": sum(caller.lost_moves(servers[0]) for caller in callers),
        }


def promote_after(fault: signal.Signals | None, hosts: Pair) -> None:
    if fault:
        hosts.signal_primary(fault)
    hosts.promote()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--patroni", action="store_true", help="let Patroni run the failover")
    args = parser.parse_args()
    faults: dict[str, Callable[[Pair], object]] = {
        "the primary is killed": partial(promote_after, signal.SIGKILL),
        "the primary stops answering": partial(promote_after, signal.SIGSTOP),
        "the primary runs on": partial(promote_after, None),
    }
    if args.patroni:
        faults = {
            "Patroni switches over": lambda hosts: hosts.promote(),
            "Patroni's leader is killed": lambda hosts: hosts.signal_primary(signal.SIGKILL),
        }
    for name, fail_over in faults.items():
        for _ in range(args.rounds):
            figures = measure(
                managed_by_patroni() if args.patroni else managed_by_hand(), fail_over
            )
            show_all(name, figures)
            if figures["lost"]:
                raise SystemExit("acknowledged moves were lost")


if __name__ == "__main__":
    main()
