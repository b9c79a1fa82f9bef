"""The build and the kind of database that floods.py measures."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from fairness import KEY, Client
from harness import scratch, serve
from replicas import psql, schema


@dataclass
class Subject:
    binary: str
    postgres: str | None
    launcher: tuple[str, ...] = ()
    """A command that runs the server in its own place."""
    is_debug_build: bool = False

    @contextmanager
    def database(self) -> Iterator[str]:
        """An empty one."""
        if self.postgres:
            with schema(self.postgres) as url:
                yield url
        else:
            with scratch() as folder:
                yield str(folder / "bench.db")

    @contextmanager
    def serve(self, flags: str = "") -> Iterator[Client]:
        with self.database() as database, self.serve_on(database, flags) as client:
            yield client

    @contextmanager
    def serve_on(self, database: str, flags: str = "") -> Iterator[Client]:
        with serve(database, f"--api-key {KEY} {flags}", self.binary, self.launcher) as server:
            yield Client(server)

    def execute(self, database: str, sql: str) -> None:
        if self.postgres:
            psql(database, sql)
        else:
            with closing(sqlite3.connect(database)) as link:
                link.executescript(sql)
