"""An HTTP/2 client that writes its own frames: cheaper than a real one, and free to misbehave."""

import resource
import selectors
import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE, NO_ERROR = 4, 0
FRAME_HEADER = struct.Struct(">BHBBI")
DEFAULT_WINDOW, LARGE_WINDOW = 65_535, 1 << 30
MAX_UNSENT_BYTES = 1 << 20
CONNECTS_AT_ONCE = 200


@dataclass(frozen=True)
class Flood:
    """What one caller does. A call or a connection that ends is replaced at once."""

    path: str = ""
    message: bytes = b""
    credential: str = ""
    connections: int = 1
    calls: int = 0
    """In flight on each connection. With none, a connection sends nothing at all."""
    sends_whole: bool = True
    """If not, each request stops halfway."""
    reads_replies: bool = True
    """If not, the server gets no window to send them in."""
    reads_socket: bool = True
    cancels: bool = False
    """Each call is reset as soon as it is sent."""
    pings: int = 0
    """In flight on each connection."""
    connects_per_second: int = 1_000_000


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return FRAME_HEADER.pack(0, len(payload), kind, flags, stream) + payload


def literal(text: str) -> bytes:
    """A string in HPACK, with its length as an integer of a 7-bit prefix."""
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    length, rest = [127], len(text) - 127
    while rest >= 128:
        length.append(rest % 128 + 128)
        rest //= 128
    return bytes([*length, rest]) + text.encode()


def header_block(flood: Flood) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":authority": "localhost",
        ":path": flood.path,
        "content-type": "application/grpc",
    }
    if flood.message.startswith(b"{"):
        headers["content-type"] = "application/json"
    if flood.credential:
        headers["authorization"] = f"Bearer {flood.credential}"
    return b"".join(b"\0" + literal(name) + literal(value) for name, value in headers.items())


def request_body(flood: Flood) -> bytes:
    body = flood.message
    if not body.startswith(b"{"):
        body = struct.pack(">BI", 0, len(body)) + body
    return body if flood.sends_whole else body[: len(body) // 2]


class Connection:
    def __init__(self, port: int, flood: Flood, counts: Counter[str]) -> None:
        self.flood, self.counts = flood, counts
        self.headers, self.body = header_block(flood), request_body(flood)
        self.socket = socket.socket()
        self.socket.setblocking(False)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.connect_ex(("127.0.0.1", port))
        self.received, self.unsent = b"", bytearray()
        self.next_stream, self.open_calls, self.open_pings = 1, 0, 0
        self.window = DEFAULT_WINDOW
        if flood.calls or flood.pings:
            window = LARGE_WINDOW if flood.reads_replies else 0
            settings = struct.pack(">HI", INITIAL_WINDOW_SIZE, window)
            self.unsent += PREFACE + frame(SETTINGS, 0, 0, settings)
            self.unsent += frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", LARGE_WINDOW))

    def send(self) -> None:
        while self.may_call():
            self.add_call()
        self.unsent += frame(PING, 0, 0, bytes(8)) * (self.flood.pings - self.open_pings)
        self.open_pings = self.flood.pings
        if self.unsent:
            with suppress(BlockingIOError):
                del self.unsent[: self.socket.send(self.unsent)]

    def may_call(self) -> bool:
        has_room = len(self.unsent) < MAX_UNSENT_BYTES and len(self.body) <= self.window
        return has_room and self.open_calls < self.flood.calls

    def add_call(self) -> None:
        flags = END_STREAM if self.flood.sends_whole else 0
        self.unsent += frame(HEADERS, END_HEADERS, self.next_stream, self.headers)
        self.unsent += frame(DATA, flags, self.next_stream, self.body)
        if self.flood.cancels:
            self.unsent += frame(RST_STREAM, 0, self.next_stream, bytes(4))
        else:
            self.open_calls += 1
        self.window -= len(self.body)
        self.next_stream += 2

    def receive(self) -> None:
        chunk = self.socket.recv(1 << 18)
        if not chunk:
            raise ConnectionResetError
        self.received += chunk
        data_bytes = 0
        for kind, flags, stream, payload in self.take_frames():
            if kind == DATA:
                data_bytes += len(payload)
                self.counts["data_frames"] += 1
            if kind in (DATA, HEADERS) and flags & END_STREAM:
                self.open_calls -= 1
                self.counts["ended"] += 1
            elif kind == RST_STREAM and int.from_bytes(payload) != NO_ERROR:
                self.counts["ended"] += 1
            elif kind == PING and flags & ACK:
                self.open_pings -= 1
            elif kind in (PING, SETTINGS) and not flags & ACK:
                self.unsent += frame(kind, ACK, 0, payload if kind == PING else b"")
            elif kind == WINDOW_UPDATE and stream == 0:
                self.window += int.from_bytes(payload)
        if data_bytes:
            self.unsent += frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", data_bytes))

    def take_frames(self) -> Iterator[tuple[int, int, int, bytes]]:
        start = 0
        while start + FRAME_HEADER.size <= len(self.received):
            _, length, kind, flags, stream = FRAME_HEADER.unpack_from(self.received, start)
            end = start + FRAME_HEADER.size + length
            if end > len(self.received):
                break
            yield kind, flags, stream, self.received[end - length : end]
            start = end
        self.received = self.received[start:]

    def interest(self) -> int:
        reading = selectors.EVENT_READ if self.flood.reads_socket else 0
        return reading | (selectors.EVENT_WRITE if self.unsent or self.may_call() else 0)


class Client:
    """Keeps a flood going against a port on loopback."""

    def __init__(self, port: int, flood: Flood) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.port, self.flood = port, flood
        self.counts: Counter[str] = Counter()
        self.connections: set[Connection] = set()
        self.selector = selectors.DefaultSelector()
        self.started = time.monotonic()

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.step()

    def step(self) -> None:
        missing = self.flood.connections - len(self.connections)
        allowed = int((time.monotonic() - self.started) * self.flood.connects_per_second)
        opened = len(self.connections) + self.counts["closed"]
        for _ in range(min(CONNECTS_AT_ONCE, missing, allowed - opened)):
            connection = Connection(self.port, self.flood, self.counts)
            self.connections.add(connection)
            self.selector.register(connection.socket, selectors.EVENT_WRITE, connection)
        for key, events in self.selector.select(0.01):
            self.serve(key.data, events)

    def serve(self, connection: Connection, events: int) -> None:
        try:
            if events & selectors.EVENT_READ:
                connection.receive()
            connection.send()
        except OSError:
            self.counts["closed"] += 1
            self.connections.remove(connection)
            self.selector.unregister(connection.socket)
            connection.socket.close()
            return
        if connection.interest():
            self.selector.modify(connection.socket, connection.interest(), connection)
        else:
            self.selector.unregister(connection.socket)

    def close(self) -> None:
        for connection in self.connections:
            connection.socket.close()


def run(port: int, flood: Flood, seconds: float) -> Counter[str]:
    """Returns how many calls ended, and how many connections the server closed."""
    client = Client(port, flood)
    client.run(seconds)
    client.close()
    return client.counts
