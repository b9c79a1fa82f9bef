"""What the benchmark scripts share: builds, servers on loopback, and interleaved runs."""

import csv
import json
import os
import shlex
import socket
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# The load shares the cores with what it measures, and is lighter on one thread.
CLIENT_ENV = {**os.environ, "TOKIO_WORKER_THREADS": "1"}

Figures = dict[str, float]


@cache
def executable(name: str) -> str:
    """The release build of the binary, or of a benchmark."""
    target = ["--bin", name] if name == "tictactoe" else ["--bench", name]
    command = ["cargo", "build", "--release", "--quiet", "--message-format=json", *target]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    artifacts = [json.loads(line) for line in lines]
    built = (it for it in artifacts if it.get("executable") and it["target"]["name"] == name)
    return str(next(built)["executable"])


def builds(release: str | None) -> dict[str, str]:
    return {"tictactoe": executable("tictactoe"), **({"release": release} if release else {})}


def cpu_ms(process: subprocess.Popen[bytes]) -> float:
    """Of the threads that are still there."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder on the checkout's disk, because /tmp may be memory, where a sync is free."""
    (ROOT / "target").mkdir(exist_ok=True)
    with TemporaryDirectory(dir=ROOT / "target", prefix="bench-") as folder:
        yield Path(folder)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def fetch(url: str | urllib.request.Request) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        url, timeout=60
    ) as reply:
        return str(reply.read().decode())


@contextmanager
def daemon(
    command: Sequence[str], probe: Callable[[], object]
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server from when `probe` first succeeds until the block ends."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 600
        while True:
            try:
                probe()
                break
            except OSError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start") from None
                time.sleep(0.002)
        yield process
    finally:
        process.terminate()
        process.wait()


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]
    start_seconds: float

    @property
    def port(self) -> int:
        return int(self.url.rsplit(":", 1)[1])

    def start_bench(self, flags: str) -> subprocess.Popen[str]:
        command = [executable("tictactoe"), "bench", "--json", "--server", self.url, *flags.split()]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=CLIENT_ENV)

    def bench(self, flags: str) -> Figures:
        return figures_of(self.start_bench(flags))

    def match(self, flags: str, binary: str = "") -> Any:
        """Plays a match, and returns its summary."""
        command = [binary or executable("tictactoe"), "match", "--json", "--server", self.url]
        done = subprocess.run([*command, *shlex.split(flags)], capture_output=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"the match failed: {done.stderr.decode()}")
        return json.loads(done.stdout)

    def records(self, flags: str) -> list[dict[str, str]]:
        """The rows of one of the CSV formats."""
        command = [executable("tictactoe"), "records", "--server", self.url, *flags.split()]
        return list(csv.DictReader(subprocess.check_output(command, text=True).splitlines()))

    def start_flood(self, path: str, request: bytes, *load: object) -> subprocess.Popen[str]:
        """`load` is the connections, the calls on each, the seconds, and any credential."""
        address = self.url.removeprefix("http://")
        command = [executable("flood"), address, path, request.hex(), *map(str, load)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def call(self, rpc: str, **fields: object) -> Any:
        url, body = f"{self.url}/tictactoe.v1.GameService/{rpc}", json.dumps(fields).encode()
        headers = {"content-type": "application/json"}
        return json.loads(fetch(urllib.request.Request(url, body, headers)))

    def cpu_ms(self, work: Callable[[], object]) -> float:
        before = cpu_ms(self.process)
        work()
        return cpu_ms(self.process) - before

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident memory now, or with VmHWM at its peak."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

    def mebibytes(self, field: str = "VmRSS") -> float:
        return self.megabytes(field) * 1e6 / 2**20

    def reset_peak_memory(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def metrics(self) -> Figures:
        lines = fetch(f"{self.url}/metrics").splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.removeprefix("tictactoe_"): float(value) for name, value in pairs}


@contextmanager
def serve(
    database: Path | str, flags: str = "", binary: str = "", launcher: Sequence[str] = ()
) -> Iterator[Server]:
    address = f"127.0.0.1:{free_port()}"
    command = [binary or executable("tictactoe"), "--listen", address, "--database", str(database)]
    command = [*launcher, *command, *flags.split()]
    started = time.monotonic()
    with daemon(command, lambda: fetch(f"http://{address}/healthz")) as process:
        yield Server(f"http://{address}", process, time.monotonic() - started)


def figures_of(process: subprocess.Popen[str]) -> Figures:
    output, _ = process.communicate()
    if process.returncode != 0:
        raise RuntimeError(f"{process.args!r} failed")
    return {name: value for name, value in json.loads(output).items() if not isinstance(value, str)}


def run_bench_target(name: str, *args: object) -> Figures:
    command = [executable(name), *map(str, args)]
    return figures_of(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=CLIENT_ENV))


def interleave(rounds: int, runs: dict[str, Callable[[], Figures]]) -> dict[str, Figures]:
    """Takes the runs in turn, so that noise falls on all alike. Prints and returns the medians."""
    results: dict[str, list[Figures]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            results[name].append(run())
    medians = {
        name: {key: statistics.median(one[key] for one in found) for key in found[0]}
        for name, found in results.items()
    }
    for name, figures in medians.items():
        show(name, figures)
    return medians


def show(name: str, figures: Figures) -> None:
    show_all(name, {key: value for key, value in figures.items() if value})


def show_all(name: str, figures: Figures) -> None:
    """With the figures that are zero."""
    shown = {key: value for key, value in figures.items() if key not in ("count", "seconds")}
    parts = (f"{key} {value:,.{0 if value >= 1000 else 2}f}" for key, value in shown.items())
    print(f"{name:<36} {', '.join(parts)}", flush=True)


def show_ratio(medians: dict[str, Figures], ours: str, theirs: str, key: str = "rate") -> None:
    print(f"{medians[ours][key] / medians[theirs][key]:5.2f}x {key}: {ours} / {theirs}", flush=True)
