#!/usr/bin/env python3
"""Measures what `match` adds to a move, and the memory that `records` needs."""

import argparse
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path

from harness import (
    Figures,
    Server,
    builds,
    executable,
    interleave,
    scratch,
    serve,
    show,
    show_ratio,
)

SIZE = 30
# It fills the board in order, so the first column wins in the last row.
MOVES = SIZE * (SIZE - 1) + 1
INSTANT_ENGINE = f"""
while read -r word place; do
    case $word in
        START) echo OK ;;
        BEGIN*) echo 0,0 ;;
        TURN)
            row=${{place#*,}}
            next=$((${{row%?}} * {SIZE} + ${{place%,*}} + 1))
            echo $((next % {SIZE})),$((next / {SIZE})) ;;
        END*) exit ;;
    esac
done
"""
match_numbers = count()


def time_moves(server: Server, binary: str, engine: Path) -> Figures:
    """All of the command's time is counted, also the engines' own and their start."""
    rounds, name = 2, f"m{next(match_numbers)}"
    entrants = f"--engine 'a=sh {engine}' --engine 'b=sh {engine}'"
    started = time.monotonic()
    server.match(f"{name} --size {SIZE} --win-length {SIZE} --rounds {rounds} {entrants}", binary)
    seconds = time.monotonic() - started
    games = server.call("ListGames", labels={"match": name})["games"]
    if [game["version"] - 1 for game in games] != [MOVES] * 2 * rounds:
        raise RuntimeError("the games did not go as planned")
    return {"ms_a_move": seconds * 1000 / (2 * rounds * MOVES)}


def write_records(server: Server, record_format: str) -> Figures:
    flags = ["--server", server.url, "--format", record_format]
    command = [executable("tictactoe"), "records", *flags]
    started, rows, peak_kb = time.monotonic(), 0, 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while chunk := process.stdout.read(1 << 16):
            rows += chunk.count(b"\n")
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak_kb = int(line.split()[1])
    if process.returncode != 0:
        raise RuntimeError("records failed")
    return {"rows": rows - 1, "s": time.monotonic() - started, "peak_mb": peak_kb * 1024 / 1e6}


def compare_matches(folder: Path, release: str | None) -> None:
    """Each build runs its matches on a server of its own."""
    engine = folder / "engine.sh"
    engine.write_text(INSTANT_ENGINE)
    runs: dict[str, Callable[[], Figures]] = {}
    with ExitStack() as servers:
        for name, binary in builds(release).items():
            server = servers.enter_context(serve(folder / f"{name}.db", binary=binary))
            runs[name] = partial(time_moves, server, binary, engine)
        medians = interleave(9, runs)
    if release:
        show_ratio(medians, "tictactoe", "release", "ms_a_move")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", help="an earlier release's binary, to measure its matches too")
    args = parser.parse_args()
    with scratch() as folder:
        compare_matches(folder, args.release)
        for games in (10_000, 100_000):
            with serve(folder / f"{games}.db") as server:
                server.bench(f"--work finish --games {games}")
                for record_format in ("csv", "results"):
                    figures = write_records(server, record_format)
                    show(f"{record_format} of {games:,} games", figures)


if __name__ == "__main__":
    main()
