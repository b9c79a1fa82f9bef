#!/usr/bin/env python3
"""Measures what `match` adds to a move, and the memory that `records` needs."""

import subprocess
import time
from functools import partial
from itertools import count
from pathlib import Path

from harness import Figures, Server, executable, interleave, scratch, serve, show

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


def time_moves(server: Server, engine: Path) -> Figures:
    """All of the command's time is counted, also the engines' own and their start."""
    rounds, name = 2, f"m{next(match_numbers)}"
    entrants = f"--engine 'a=sh {engine}' --engine 'b=sh {engine}'"
    started = time.monotonic()
    server.match(f"{name} --size {SIZE} --win-length {SIZE} --rounds {rounds} {entrants}")
    seconds = time.monotonic() - started
    games = server.call("ListGames", labels={"match": name})["games"]
    if [game["version"] - 1 for game in games] != [MOVES] * 2 * rounds:
        raise RuntimeError("the games did not go as planned")
    return {"ms_a_move": seconds * 1000 / (2 * rounds * MOVES)}


def write_records(server: Server) -> Figures:
    command = [executable("tictactoe"), "records", "--server", server.url]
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


def main() -> None:
    with scratch() as folder:
        engine = folder / "engine.sh"
        engine.write_text(INSTANT_ENGINE)
        with serve(folder / "match.db") as server:
            interleave(5, {"match": partial(time_moves, server, engine)})
        for games in (2_000, 10_000, 100_000):
            with serve(folder / f"{games}.db") as server:
                server.bench(f"--work finish --games {games}")
                show(f"records of {games:,} games", write_records(server))


if __name__ == "__main__":
    main()
