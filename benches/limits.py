"""The part of floods.py that measures each collection at its limit, and at a tenth of that."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import raw_client
from fairness import KEY, Client
from harness import Figures, show_all
from one_caller import TIMED, call
from raw_client import Flood
from subject import Subject

ROUNDS = 3
FULL_BOARD = 9998


def cost(client: Client, work: Callable[[], object]) -> Figures:
    server = client.server
    server.reset_peak_memory()
    memory = server.mebibytes()
    cpu_ms = server.cpu_ms(work)
    return {"cpu_ms": cpu_ms, "mib": server.mebibytes("VmHWM") - memory}


def milliseconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return (time.monotonic() - started) * 1000


def play_and_take_back(client: Client, moves: int, times: int) -> None:
    """Fills the board of a new game `g` that many times, and leaves it finished."""
    client.play_long("g", moves)
    for done in range(1, times):
        ruling = {"take_back": {"moves": moves}}
        client.call("Arbitrate", game_id="g", ruling=ruling, expected_version=done * (moves + 1))
        client.fill_board("g", moves)
    client.call("AbortGame", game_id="g")


def events(subject: Subject, count: int) -> Figures:
    """To load a game that is not in memory, and to delete it."""
    with subject.database() as database:
        with subject.serve_on(database) as client:
            play_and_take_back(client, count // 4 - 2, 4)
        with subject.serve_on(database) as client:
            loading = cost(client, lambda: client.call("GetGame", game_id="g"))
            delete_ms = milliseconds(lambda: client.call("DeleteGame", game_id="g"))
            return {**loading, "delete_ms": delete_ms}


def rulings(subject: Subject, count: int) -> Figures:
    with subject.serve() as client:
        client.call("CreateGame", game_id="g")
        revocation = {"revoke_tokens": {"player": 1}, "note": "x" * 256}
        revoke = partial(client.call, "Arbitrate", game_id="g", ruling=revocation)
        return cost(client, lambda: [revoke() for _ in range(count)])


def batch(subject: Subject, count: int) -> Figures:
    with subject.serve() as client:
        game = {"labels": {str(key): "x" * 64 for key in range(8)}}
        return cost(client, lambda: client.call("BatchCreateGames", games=[game] * count))


def opening(subject: Subject, count: int) -> Figures:
    """For 20 games, and a page of the history of each."""
    cells = [{"row": n // 100, "col": n % 100} for n in range(count)]
    with subject.serve() as client:

        def create_and_list() -> None:
            for _ in range(20):
                game = client.call("CreateGame", size=100, opening=cells).game
                client.call("ListEvents", game_id=game.game_id)

        return cost(client, create_and_list)


def answered(client: Client, flood: Flood) -> raw_client.Client:
    """Sends calls until there have been as many messages as the flood has calls in flight."""
    crowd = raw_client.Client(client.server.port, flood)
    while crowd.counts["data_frames"] < flood.connections * flood.calls:
        crowd.step()
    return crowd


def held_open(subject: Subject, flood: Flood) -> Figures:
    with subject.serve() as client:
        client.call("CreateGame", game_id="g")
        crowds = []
        figures = cost(client, lambda: crowds.append(answered(client, flood)))
        crowds[0].close()
        return figures


def connections(subject: Subject, count: int) -> Figures:
    """Each with one stream. The measuring client has a connection too."""
    stream = call("WatchGame", KEY, game_id="g")
    return held_open(subject, replace(stream, connections=count - 2, calls=1))


def streams(subject: Subject, count: int) -> Figures:
    stream = call("WatchGame", KEY, game_id="g")
    return held_open(subject, replace(stream, connections=10, calls=count // 10))


def queue(subject: Subject, count: int) -> Figures:
    """That many creations at once."""
    return held_open(subject, replace(call("CreateGame", KEY), connections=10, calls=count // 10))


def idle_rounds(subject: Subject, count: int, by_token: bool) -> Figures:
    """For 10 batches of 1,000 moves in another round of the same event."""
    with subject.serve() as client:
        crowds = []
        for number in range(count):
            labels = {"event": "open", "round": str(number)}
            token = client.call("IssueToken", labels=labels).token if by_token else KEY
            feed = call("WatchEvents", token, labels=labels, from_now=True)
            crowds.append(answered(client, replace(feed, connections=1, calls=1)))
        ids, labels = [f"g{n}" for n in range(1000)], {"event": "open", "round": "busy"}
        games = [{"game_id": id, "size": 20, "labels": labels} for id in ids]
        client.call("BatchCreateGames", games=games)

        def play() -> None:
            for turn in range(10):
                move = {"player": turn % 2 + 1, "row": 0, "col": turn}
                client.call("BatchMove", moves=[{"game_id": id, **move} for id in ids])
            # Until the streams have seen it all.
            time.sleep(0.5)

        figures = cost(client, play)
        for crowd in crowds:
            crowd.close()
        return figures


def outages(subject: Subject, count: int, are_spanned: bool) -> Figures:
    """The whole server after a restart, which records one more. One game's clock runs."""
    with subject.database() as database:
        with subject.serve_on(database) as client:
            client.call("CreateGame", game_id="g", **TIMED)
        position = "position" if are_spanned else "0"
        subject.execute(
            database,
            f"""DELETE FROM outages;
            WITH RECURSIVE counted (n) AS
                (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < {count})
            INSERT INTO outages SELECT n, {position}, 2 * n, 2 * n + 1 FROM counted, events""",
        )
        with subject.serve_on(database) as client:
            client.call("Move", game_id="g", player=1, row=0, col=0)
            server = client.server
            return {"start_ms": server.start_seconds * 1000, "mib": server.mebibytes("VmHWM")}


def older_game(subject: Subject, release: str) -> Figures:
    """A game of 2,000,000 events, which only an earlier release can make."""
    with subject.database() as database:
        with replace(subject, binary=release).serve_on(database) as client:
            play_and_take_back(client, FULL_BOARD, 200)
        with subject.serve_on(database) as client:
            export = [subject.binary, "export", "--database", database]
            save = partial(subprocess.check_call, export, stdout=subprocess.DEVNULL)
            return {
                "load_ms": milliseconds(lambda: client.call("GetGame", game_id="g")),
                "export_ms": milliseconds(save),
                "delete_ms": milliseconds(lambda: client.call("DeleteGame", game_id="g")),
                "peak_mib": client.server.mebibytes("VmHWM"),
            }


def measure(subject: Subject) -> None:
    collections: list[tuple[str, int, Callable[[Subject, int], Figures]]] = [
        ("events of a game", 40_000, events),
        ("revocations", 2000, rulings),
        ("games in a batch", 4096, batch),
        ("moves of an opening", 1000, opening),
        ("calls in the queue", 32_760, queue),
        ("connections", 12_000, connections),
        ("streams", 20_000, streams),
        ("idle rounds, by token", 1000, partial(idle_rounds, by_token=True)),
        ("idle rounds, by key", 1000, partial(idle_rounds, by_token=False)),
        ("old outages", 1_000_000, partial(outages, are_spanned=False)),
        ("outages in one turn", 1_000_000, partial(outages, are_spanned=True)),
    ]
    for name, limit, run in collections:
        for count in (limit // 10, limit):
            runs = [run(subject, count) for _ in range(ROUNDS)]
            medians = {key: statistics.median(one[key] for one in runs) for key in runs[0]}
            show_all(f"{count:,} {name}", medians)
