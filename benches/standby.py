"""A PostgreSQL primary with a synchronous standby on loopback, run by hand or by Patroni."""

import json
import os
import shutil
import signal
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from harness import daemon, fetch, free_port

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name))
# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None
TIMEOUT_SECONDS = 120


@dataclass
class Pair:
    primary_port: int
    standby_port: int
    # PostgreSQL, and before it the Patroni that runs it, if any.
    primary_pids: list[int]
    promote: Callable[[], object]

    @property
    def url(self) -> str:
        hosts = f"127.0.0.1:{self.primary_port},127.0.0.1:{self.standby_port}"
        return f"postgres://postgres@{hosts}/postgres?target_session_attrs=read-write"

    def signal_primary(self, number: signal.Signals) -> None:
        for pid in self.primary_pids:
            signal_tree(pid, number)

    def wait_for_promotion(self) -> float:
        """Returns when the standby was first seen to be a primary."""
        wait_until(self.standby_port, "SELECT NOT pg_is_in_recovery()")
        return time.monotonic()


def signal_tree(pid: int, number: signal.Signals) -> None:
    """Signals a process and all that it has started, as the loss of their machine would."""
    with suppress(ProcessLookupError, FileNotFoundError):
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        os.kill(pid, number)
        for child in " ".join(lists).split():
            signal_tree(int(child), number)


def query(port: int, sql: str) -> str:
    """Empty if the server does not answer."""
    command = ["psql", "-XAt", f"postgres://postgres@127.0.0.1:{port}/postgres", "-c", sql]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def wait_until(port: int, condition: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while query(port, condition) != "t":
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for: {condition}")
        time.sleep(0.02)


def wait_for_standby(primary_port: int) -> None:
    wait_until(primary_port, "SELECT sync_state = 'sync' FROM pg_stat_replication")


@contextmanager
def folder_for_postgres() -> Iterator[Path]:
    """In /var/tmp, because /tmp may be memory, where a sync is free."""
    with TemporaryDirectory(dir="/var/tmp") as folder:
        if USER:
            shutil.chown(folder, USER)
        yield Path(folder)


def start(folder: Path, command: str) -> subprocess.Popen[bytes]:
    """Starts one of PostgreSQL's programs, or Patroni."""
    path = f"{PROGRAMS}:{os.environ['PATH']}"
    with (folder / "log").open("a") as log:
        return subprocess.Popen(
            command.split(), cwd=folder, user=USER, env={"PATH": path}, stdout=log, stderr=log
        )


def run(folder: Path, command: str) -> None:
    if start(folder, command).wait() != 0:
        raise RuntimeError((folder / "log").read_text())


@contextmanager
def running(folder: Path, command: str, stop: signal.Signals = signal.SIGINT) -> Iterator[int]:
    """Runs a server until the block ends, and then sends it `stop`. Yields its process id."""
    process = start(folder, command)
    try:
        yield process.pid
    finally:
        signal_tree(process.pid, signal.SIGCONT)
        process.send_signal(stop)
        process.wait()


@contextmanager
def managed_by_hand() -> Iterator[Pair]:
    primary, standby = free_port(), free_port()
    with folder_for_postgres() as folder, ExitStack() as stack:
        postgres = f"postgres -h 127.0.0.1 -k {folder}"
        run(folder, "initdb -D primary -U postgres --auth=trust --no-sync -E UTF8")
        flags = f"-D primary -p {primary} -c synchronous_standby_names=*"
        pid = stack.enter_context(running(folder, f"{postgres} {flags}"))
        wait_until(primary, "SELECT true")
        run(folder, f"pg_basebackup -D standby -h 127.0.0.1 -p {primary} -U postgres -R -c fast")
        stack.enter_context(running(folder, f"{postgres} -D standby -p {standby}"))
        wait_for_standby(primary)
        yield Pair(primary, standby, [pid], lambda: query(standby, "SELECT pg_promote(false)"))


def write_patroni_settings(folder: Path, name: str, port: int, api: str, etcd: str) -> str:
    """Patroni's defaults, with a synchronous standby. Returns the file's name."""
    address = f"127.0.0.1:{port}"
    settings = {
        "scope": "bench",
        "name": name,
        "restapi": {"listen": api, "connect_address": api},
        "etcd3": {"host": etcd},
        "bootstrap": {
            "dcs": {"synchronous_mode": True},
            "initdb": [{"encoding": "UTF8"}, {"auth": "trust"}],
        },
        "postgresql": {
            "listen": address,
            "connect_address": address,
            "data_dir": str(folder / name),
            "pgpass": str(folder / f"{name}.pgpass"),
            "parameters": {"unix_socket_directories": str(folder)},
            "authentication": {
                role: {"username": "postgres"} for role in ("superuser", "replication")
            },
        },
    }
    (folder / f"{name}.yml").write_text(json.dumps(settings))
    return f"{name}.yml"


@contextmanager
def managed_by_patroni() -> Iterator[Pair]:
    primary, standby = free_port(), free_port()
    etcd, peer, first_api, second_api = (f"127.0.0.1:{free_port()}" for _ in range(4))
    with folder_for_postgres() as folder, ExitStack() as stack:
        flags = f"--data-dir {folder}/etcd --listen-peer-urls http://{peer}"
        flags += f" --listen-client-urls http://{etcd} --advertise-client-urls http://{etcd}"
        stack.enter_context(
            daemon(["etcd", *flags.split()], lambda: fetch(f"http://{etcd}/health"))
        )
        settings = write_patroni_settings(folder, "first", primary, first_api, etcd)
        patroni = stack.enter_context(running(folder, f"patroni {settings}", signal.SIGTERM))
        wait_until(primary, "SELECT true")
        settings = write_patroni_settings(folder, "second", standby, second_api, etcd)
        stack.enter_context(running(folder, f"patroni {settings}", signal.SIGTERM))
        wait_for_standby(primary)
        # Patroni promotes only a standby that it has noted as synchronous.
        while "sync_standby" not in fetch(f"http://{first_api}/cluster"):
            time.sleep(0.2)
        postgres = int((folder / "first/postmaster.pid").read_text().split()[0])
        switchover = urllib.request.Request(
            f"http://{first_api}/switchover", b'{"leader": "first", "candidate": "second"}'
        )
        yield Pair(primary, standby, [patroni, postgres], lambda: in_background(switchover))


def in_background(request: urllib.request.Request) -> None:
    """Patroni answers a switchover only some time after the promotion."""
    Thread(target=fetch, args=[request], daemon=True).start()
