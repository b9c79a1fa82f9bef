"""The part of floods.py that puts 10,000 spectators of a round behind deploy/nginx.conf."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import raw_client
from fairness import Client
from harness import ROOT, Figures, daemon, fetch, free_port, scratch, show_all
from one_caller import PLAYED, ROUND, Clock, Player, call
from subject import Subject

CONNECTIONS, STREAMS_EACH = 10, 1000
SPECTATORS = CONNECTIONS * STREAMS_EACH
# A debug build accepts so slowly that a whole crowd overflows its listen queue, of 4,096, for
# longer than nginx keeps trying. So it gets this many connections at a time.
DEBUG_WAVE = 2
MOVES = 5
TIMEOUT_SECONDS = 120


@contextmanager
def balancer(replicas: list[Client]) -> Iterator[int]:
    """Runs the shipped settings with addresses on loopback, and gives its port."""
    port, settings = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    for number in range(3):
        address = f"127.0.0.1:{replicas[number % len(replicas)].server.port}"
        settings = settings.replace(f"replica{number + 1}:50051", address)
    settings = re.sub(r"listen 50051;\s*listen 8080;", f"listen 127.0.0.1:{port};", settings)
    with scratch() as folder:
        for name in ("lib", "log", "run", "tmp"):
            (folder / "var" / name / "nginx").mkdir(parents=True)
        (folder / "nginx.conf").write_text(settings)
        own = f"daemon off; pid nginx.pid; user {folder.owner()} {folder.group()};"
        command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr", "-g", own]
        with daemon(command, lambda: fetch(f"http://127.0.0.1:{port}/livez")):
            yield port


def seconds_until(crowd: raw_client.Client, messages: int) -> float:
    """Waits for this many in all. Fails if any spectator is refused or cut off."""
    started = time.monotonic()
    while crowd.counts["data_frames"] < messages:
        crowd.step()
        is_late = time.monotonic() - started > TIMEOUT_SECONDS
        if is_late or crowd.counts["ended"] or crowd.counts["closed"]:
            raise RuntimeError(f"the spectators did not get {messages} messages: {crowd.counts}")
    return time.monotonic() - started


def watch_round(subject: Subject, as_json: bool) -> Figures:
    """With one server on SQLite, and three replicas on PostgreSQL."""
    with ExitStack() as stack:
        database = stack.enter_context(subject.database())
        count = 3 if subject.postgres else 1
        replicas = [stack.enter_context(subject.serve_on(database)) for _ in range(count)]
        port, client = stack.enter_context(balancer(replicas)), replicas[0]
        client.call("CreateGame", **PLAYED)
        token = client.call("IssueToken", labels=ROUND).token
        feed = call("WatchEvents", token, labels=ROUND, from_now=True)
        if as_json:
            feed = replace(feed, message=json.dumps({"labels": ROUND, "fromNow": True}).encode())
        player, clock = Player(client, port), Clock(client)
        memory = sum(replica.server.mebibytes() for replica in replicas)

        crowd = raw_client.Client(port, feed)
        stack.callback(crowd.close)
        wave = DEBUG_WAVE if subject.is_debug_build else CONNECTIONS
        joining = 0.0
        for connections in range(wave, CONNECTIONS + 1, wave):
            crowd.flood = replace(feed, connections=connections, calls=STREAMS_EACH)
            joining += seconds_until(crowd, connections * STREAMS_EACH)
        deliveries = []
        for move in range(MOVES):
            player.take_turn()
            deliveries.append(seconds_until(crowd, (move + 2) * SPECTATORS))
        return {
            "clocks": clock.counted_share(),
            **player.figures(),
            "added_mib": sum(replica.server.mebibytes("VmHWM") for replica in replicas) - memory,
            "joining_ms": joining * 1000,
            "first_delivery_ms": deliveries[0] * 1000,
            "later_delivery_ms": max(deliveries[1:]) * 1000,
        }


def measure(subject: Subject) -> None:
    show_all("10,000 spectators, gRPC", watch_round(subject, as_json=False))
    show_all("10,000 spectators, JSON", watch_round(subject, as_json=True))
