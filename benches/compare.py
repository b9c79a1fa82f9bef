#!/usr/bin/env python3
"""Compares durable writes with etcd and Valkey, all on loopback and syncing before each reply.

Linux only. Needs Debian's etcd-server and conda-forge's valkey-server on the PATH.
"""

import argparse
import re
import subprocess
import time
from collections.abc import Callable
from functools import partial

from harness import (
    Figures,
    builds,
    cpu_ms,
    daemon,
    fetch,
    figures_of,
    free_port,
    interleave,
    run_bench_target,
    scratch,
    serve,
    show_ratio,
)

FIRST_SYNCING_ETCD = {(3, 4): (3, 4, 21), (3, 5): (3, 5, 5)}
# Sets the cell, bumps two counters and appends to a stream. It checks no rule.
VALKEY_MOVE = """
server.call('HSET', KEYS[1], 'cell:1:1', 1)
server.call('HINCRBY', KEYS[1], 'row:1', 1)
server.call('HINCRBY', KEYS[1], 'col:1', 1)
return server.call('XADD', 'moves', '*', 'game', KEYS[1], 'row', 1, 'col', 1, 'player', 1)
"""


def with_cpu(server: subprocess.Popen[bytes], load: Callable[[], Figures]) -> Figures:
    """Adds the server's CPU time for each unit of work, which the client's share cannot blur."""
    before, figures = cpu_ms(server), load()
    return {**figures, "server_cpu_us": (cpu_ms(server) - before) * 1000 / figures["count"]}


def tictactoe(flags: str, seconds: int, binary: str = "") -> Figures:
    with scratch() as folder, serve(folder / "bench.db", binary=binary) as server:
        return with_cpu(server.process, partial(server.bench, f"{flags} --duration {seconds}s"))


def empty_calls(seconds: int, binary: str) -> Figures:
    """Through the light client, since `tictactoe bench` takes longer over one than the server."""
    with scratch() as folder, serve(folder / "bench.db", binary=binary) as server:
        flood = partial(server.start_flood, "/grpc.health.v1.Health/Check", b"", 8, 32, seconds)
        return with_cpu(server.process, lambda: figures_of(flood()))


def check_etcd_syncs() -> None:
    """Earlier releases answer before they sync: https://github.com/etcd-io/etcd/issues/14370."""
    text = subprocess.check_output(["etcd", "--version"], text=True)
    major, minor, patch = map(int, re.findall(r"\d+", text)[:3])
    if (major, minor, patch) < FIRST_SYNCING_ETCD.get((major, minor), (3, 4, 0)):
        raise SystemExit(f"etcd {major}.{minor}.{patch} answers before it syncs; use a later one")


def etcd(connections: int, calls: int, seconds: int) -> Figures:
    url, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    flags = f"--listen-client-urls {url} --advertise-client-urls {url} --listen-peer-urls {peers}"
    with scratch() as folder:
        command = ["etcd", "--data-dir", str(folder), *flags.split()]
        with daemon(command, lambda: fetch(f"{url}/health")) as process:
            load = partial(run_bench_target, "etcd_put", url, connections, calls, seconds)
            return with_cpu(process, load)


def valkey(games: int, seconds: int) -> Figures:
    port = str(free_port())

    def call(*words: str) -> str:
        done = subprocess.run(
            ["valkey-cli", "-e", "-p", port, *words], capture_output=True, check=False
        )
        if done.returncode != 0:
            raise ConnectionError(done.stderr)
        return done.stdout.decode().strip()

    flags = f"--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always"
    with scratch() as folder:
        command = ["valkey-server", "--dir", str(folder), "--save", "", *flags.split()]
        with daemon(command, lambda: call("PING")):
            script = call("SCRIPT", "LOAD", VALKEY_MOVE)
            load = f"-p {port} -c 4 -P 1000 -r {games} -n {seconds * 100_000}"
            move = f"EVALSHA {script} 1 game:__rand_int__"
            started = time.monotonic()
            subprocess.check_output(["valkey-benchmark", "-q", *load.split(), *move.split()])
            elapsed = time.monotonic() - started
            return {"rate": int(call("XLEN", "moves")) / elapsed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    # A run much shorter would be over before most of the batches' 3 x 3 games end.
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--games", type=int, default=100_000, help="live games in the batches")
    parser.add_argument("--release", help="an earlier release's binary, to measure it too")
    args = parser.parse_args()
    check_etcd_syncs()
    seconds: int = args.seconds
    batches = f"--work batch --games {args.games}"
    works = {
        "8 x 32": "--work unary",
        "one caller": "--connections 1 --calls 1",
        "batches, 3 x 3": batches,
        # Like the Valkey script, this only moves: a game on this board outlasts the run.
        "batches, 10 x 10": f"{batches} --size 10",
    }
    ours = {
        f"{name}, {work}": partial(tictactoe, flags, seconds, binary)
        for work, flags in works.items()
        for name, binary in builds(args.release).items()
    }
    for name, binary in builds(args.release).items():
        ours[f"{name}, empty calls"] = partial(empty_calls, seconds, binary)
    peers = {
        "etcd, 8 x 32": partial(etcd, 8, 32, seconds),
        "etcd, one caller": partial(etcd, 1, 1, seconds),
        "valkey, pipelined": partial(valkey, args.games, seconds),
    }
    medians = interleave(args.rounds, {**ours, **peers})
    for work in [*works, "empty calls"] if args.release else ():
        show_ratio(medians, f"tictactoe, {work}", f"release, {work}")
    show_ratio(medians, "tictactoe, 8 x 32", "etcd, 8 x 32")
    show_ratio(medians, "etcd, 8 x 32", "tictactoe, 8 x 32", "server_cpu_us")
    show_ratio(medians, "tictactoe, one caller", "etcd, one caller")
    show_ratio(medians, "tictactoe, batches, 3 x 3", "valkey, pipelined")
    show_ratio(medians, "tictactoe, batches, 10 x 10", "valkey, pipelined")


if __name__ == "__main__":
    main()
