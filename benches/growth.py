#!/usr/bin/env python3
"""Measures what grows: start-up, memory, replay, streams, the WAL and overload. Linux only."""

import argparse
import re
import shutil
import socket
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path

from harness import (
    Figures,
    Server,
    builds,
    executable,
    figures_of,
    interleave,
    run_bench_target,
    scratch,
    serve,
    show,
    show_ratio,
)


def start_up(database: Path) -> Figures:
    with serve(database) as server:
        return {"start_ms": server.start_seconds * 1000, "memory_mb": server.megabytes()}


def replay(database: Path) -> Figures:
    command = [executable("tictactoe"), "verify", "--database", str(database)]
    started = time.monotonic()
    events, _, seconds = re.findall(r"[\d.]+", subprocess.check_output(command, text=True))
    whole = time.monotonic() - started
    return {"rate": int(events) / float(seconds), "rate_of_all_checks": int(events) / whole}


def history() -> None:
    """Start-up with 10,000 live games as finished ones pile up; replay; bytes on disk."""
    with scratch() as folder:
        growing, finished = folder / "growing.db", 0
        copies = {}
        for goal in (20_000, 200_000, 2_000_000):
            with serve(growing) as server:
                server.bench(f"--work finish --games {goal - finished}")
            finished = goal
            copy = copies[f"{goal:,} finished"] = Path(shutil.copy(growing, folder / f"{goal}.db"))
            with serve(copy) as server:
                server.bench("--work create --games 10000")
        medians = interleave(5, {name: partial(start_up, path) for name, path in copies.items()})
        for key in ("start_ms", "memory_mb"):
            show_ratio(medians, "200,000 finished", "20,000 finished", key)
            show_ratio(medians, "2,000,000 finished", "200,000 finished", key)

        log = copies["200,000 finished"]
        runs = {
            "replay": lambda: replay(log),
            "row by row": lambda: run_bench_target("row_by_row", log),
        }
        show_ratio(interleave(3, runs), "replay", "row by row")
        with closing(sqlite3.connect(log)) as link:
            (moves,) = link.execute("SELECT count(*) FROM events WHERE kind = 2").fetchone()
        show("disk, all tables and indexes", {"bytes_a_move": log.stat().st_size / moves})


def upgrade(release: str) -> None:
    with scratch() as folder:
        with serve(folder / "old.db", binary=release) as server:
            server.bench("--work finish --games 2000000")
        show("first start on 2,000,000 old games", start_up(folder / "old.db"))


def clocks() -> None:
    """Start-up while 100,000 clocks run, and how late 1,000 flags fall among them."""
    with scratch() as folder:
        with serve(folder / "bench.db") as server:
            for _ in range(25):
                server.call("BatchCreateGames", games=[{"timeControl": {"initial": "900s"}}] * 4000)
            games = [{"timeControl": {"initial": f"{1 + n / 500:.3f}s"}} for n in range(1000)]
            results = server.call("BatchCreateGames", games=games)["results"]
            time.sleep(4)
            late = []
            for result in results:
                created, flag = server.call("ListEvents", **result)["events"]
                fell, due = map(datetime.fromisoformat, (flag["time"], created["moveDeadline"]))
                late.append((fell - due).total_seconds() * 1000)
            show("flags", {"median_late_ms": statistics.median(late), "latest_ms": max(late)})
        interleave(5, {"100,000 running clocks": partial(start_up, folder / "bench.db")})


def labels() -> None:
    """A list of the ten oldest games by their label, as other labelled games pile up."""
    with scratch() as folder, serve(folder / "bench.db") as server:
        server.call("BatchCreateGames", games=[{"labels": {"cup": "rare"}}] * 10)
        for count, batches in ((1000, 1), (1_000_000, 999)):
            for _ in range(batches):
                server.call("BatchCreateGames", games=[{"labels": {"cup": "common"}}] * 1000)
            times = []
            for _ in range(200):
                started = time.monotonic()
                server.call("ListGames", labels={"cup": "rare"})
                times.append((time.monotonic() - started) * 1000)
            show(f"a rare label among {count:,}", {"median_ms": statistics.median(times)})


def peak(binary: str, flags: str, load: str) -> Figures:
    with scratch() as folder, serve(folder / "bench.db", flags, binary) as server:
        rate = server.bench(load)["rate"]
        peak_mb, held = server.megabytes("VmHWM"), server.metrics()["games_in_memory"]
        return {"peak_mb": peak_mb, "bytes_a_game": peak_mb * 1e6 / held, "rate": rate}


def memory(release: str | None = None) -> None:
    million = "--work batch --games 1000000 --duration 8s"
    for case, flags, load in (
        ("1,000,000 live 3 x 3", "", million),
        ("the same, --cache-size 64MiB", "--cache-size 64MiB", million),
        ("100,000 new 100 x 100", "", "--work create --games 100000 --size 100"),
    ):
        for name, binary in builds(release).items():
            show(f"{case}, {name}", peak(binary, flags, load))


def streams() -> None:
    """A stream's memory is the whole rise to the peak, so it includes its game and its moves."""
    with scratch() as folder, serve(folder / "bench.db") as server:
        before = server.megabytes()
        figures = server.bench("--work watch --games 10000")
        each = (server.megabytes("VmHWM") - before) / 10
        show("10,000 WatchGame streams", {**figures, "events": figures["count"], "kb_each": each})


def p99_ms(metrics: Figures, name: str) -> float:
    """The bound of the histogram's bucket that holds the 99th percentile."""
    buckets = {key: count for key, count in metrics.items() if key.startswith(f"{name}_bucket")}
    enough = (key for key, count in buckets.items() if count >= 0.99 * metrics[f"{name}_count"])
    return float(next(enough).split('"')[1]) * 1000


def open_feed(server: Server) -> socket.socket:
    reader = socket.create_connection(("127.0.0.1", int(server.url.rsplit(":", 1)[1])))
    reader.sendall(
        b"POST /tictactoe.v1.GameService/WatchEvents HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        b"Content-Type: application/json\r\nContent-Length: 2\r\n\r\n{}"
    )
    if not reader.recv(4096).startswith(b"HTTP/1.1 200"):
        raise RuntimeError("the feed did not open")
    return reader


def checkpoints() -> None:
    """Unary latency while 100,000 games in batches force checkpoints, and the WAL's peak."""
    with scratch() as folder, serve(folder / "bench.db") as server, ExitStack() as stack:
        readers = [stack.enter_context(open_feed(server)) for _ in range(8)]
        load = server.start_bench("--work batch --games 100000 --connections 1 --duration 15s")
        caller = server.start_bench("--connections 1 --calls 1 --duration 15s")
        wal = 0
        while load.poll() is None:
            wal = max(wal, (folder / "bench.db-wal").stat().st_size)
            # Half read slowly, and half not at all.
            for reader in readers[:4]:
                reader.recv(65536)
            time.sleep(0.05)
        show("batches beside slow readers", {**figures_of(load), "peak_wal_mb": wal / 1e6})
        show("one caller beside them", figures_of(caller))
        metrics = server.metrics()
        for name in ("commit_seconds", "checkpoint_commit_seconds"):
            mean = metrics[f"{name}_sum"] / metrics[f"{name}_count"] * 1000
            show(name, {"mean_ms": mean, "p99_ms_at_most": p99_ms(metrics, name)})


def overload() -> None:
    """Offers ten times what the queue holds, three times, and then an ordinary load again."""
    ordinary = "--work batch --games 32000 --duration 3s"
    flood = "--work batch --games 320000 --connections 10 --calls 32 --duration 4s"
    with scratch() as folder, serve(folder / "bench.db", "--cache-size 160MiB") as server:
        for name, flags in [("before", ordinary), *[("flood", flood)] * 3, ("after", ordinary)]:
            show(name, {**server.bench(flags), "peak_mb": server.megabytes("VmHWM")})


def main() -> None:
    everything = (history, clocks, labels, memory, streams, checkpoints, overload)
    parts: dict[str, Callable[[], None]] = {part.__name__: part for part in everything}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument(
        "--upgrade", metavar="BINARY", help="time only an upgrade from this release"
    )
    parser.add_argument(
        "--release", metavar="BINARY", help="measure only memory, beside this release"
    )
    args = parser.parse_args()
    if args.release:
        memory(args.release)
        return
    if args.upgrade:
        upgrade(args.upgrade)
        return
    for name in args.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
