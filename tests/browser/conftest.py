"""A real server for each test, and browser windows that must stay free of errors."""

import json
import os
import re
import subprocess
import time
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from board import KEY

PATIENCE_SECONDS = 30
# Under this name the server is still on loopback, but the page is not a secure context.
NOT_LOCAL = "--host-resolver-rules=MAP games.test 127.0.0.1"
expect.set_options(timeout=PATIENCE_SECONDS * 1000)


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.address = "127.0.0.1:0"

    def start(self, *flags, stdout=None):
        log = self.folder / "log"
        with log.open("w") as stderr:
            command = [os.environ["BINARY"], "serve", "--listen", self.address, *flags]
            self.process = subprocess.Popen(
                command, cwd=self.folder, env={}, stdout=stdout, stderr=stderr
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"listening on http://([\d.:]+)\s", log.read_text())):
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        self.address = found[1]
        self.url = f"http://{self.address}/"

    def restart_with_key(self):
        self.kill()
        self.start("--api-key", KEY)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def rule(self, game_id, **ruling):
        version = self.call("GetGame", gameId=game_id)["game"]["version"]
        self.call("Arbitrate", gameId=game_id, ruling=ruling, expectedVersion=version)

    def records(self, *flags):
        command = [os.environ["BINARY"], "records", "--server", self.url, "--api-key", KEY, *flags]
        return subprocess.run(command, env={}, check=True, capture_output=True).stdout

    def call(self, rpc, credential=KEY, **fields):
        authorization = {"authorization": f"Bearer {credential}"} if credential else {}
        request = urllib.request.Request(
            f"{self.url}tictactoe.v1.GameService/{rpc}",
            json.dumps(fields).encode(),
            {"content-type": "application/json", **authorization},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM", "/usr/bin/chromium")
        yield playwright.chromium.launch(executable_path=path, args=[NOT_LOCAL])


@pytest.fixture
def visit(browser, server):
    """Opens an address, or a fragment of the server's, as a new user."""
    contexts, errors = [], []

    def on_console(message):
        # The browser logs each failed call, and the tests cause those on purpose.
        failed_call = re.search("GameService/|/healthz", message.location["url"])
        if message.type in ("error", "warning") and not failed_call:
            errors.append(message.text)

    def visit(url="", beside=None, **options):
        """With `beside`, it is another window of that page's user."""
        if not beside:
            contexts.append(browser.new_context(base_url=server.url, **options))
        page = (beside.context if beside else contexts[-1]).new_page()
        page.on("console", on_console)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.goto(url or "/")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []
