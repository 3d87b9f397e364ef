"""A consumer that follows the leaders of destinations, and prints its journal."""

import argparse
import contextlib
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from traceback import print_exception

from drill.journal import Line, ack_line, batch_line
from drill.tree import Tree, connect
from harness.client import Client, RefusedError

RETRY_SECONDS = 0.1

_printing = threading.Lock()


def _write(line: Line) -> None:
    with _printing:
        print(json.dumps(line), flush=True)


class _Link(Client):
    """Calls back before each wait for the server, that for the handshake included."""

    def __init__(self, port: int, destination: str, on_wait: Callable[[Client], None]) -> None:
        self._on_wait = on_wait
        super().__init__(port, destination)

    def receive(self, packet_type: int) -> bytes:
        self._on_wait(self)
        return super().receive(packet_type)


class Follower:
    def __init__(self, destination: str, dies_before_ack: bool) -> None:
        self.destination = destination
        self._dies_before_ack = dies_before_ack
        self._port = 0
        self._client: Client | None = None
        self._moved = threading.Event()

    def on_running(self, data: bytes | None, _stat: object) -> None:
        port = int(json.loads(data)["address"].split(":")[1]) if data else 0
        if port == self._port:
            return
        self._port = port
        self._moved.set()
        if client := self._client:  # A frozen leader would never answer.
            with contextlib.suppress(OSError):
                client.socket.shutdown(socket.SHUT_RDWR)

    def run(self) -> None:
        while True:
            self._moved.clear()
            if self._port:
                with contextlib.suppress(OSError, RefusedError):
                    self._consume()
            self._moved.wait(RETRY_SECONDS)

    def _on_wait(self, client: Client) -> None:
        self._client = client
        if self._moved.is_set():
            raise ConnectionAbortedError("the lead has moved")

    def _consume(self) -> None:
        with contextlib.closing(_Link(self._port, self.destination, self._on_wait)) as client:
            client.login()
            client.subscribe()
            client.rollback()
            idle = False
            while True:
                # A waiting get ends early only for a full batch, which at size 0 is one entry.
                batch = client.get(0, timeout_ms=1000) if idle else client.get()
                idle = not batch.entries
                if idle:
                    continue
                _write(batch_line(self.destination, batch))
                if self._dies_before_ack and any(entry.kind == "INSERT" for entry in batch.entries):
                    os.kill(os.getpid(), signal.SIGKILL)
                client.ack(batch.id)
                _write(ack_line(self.destination, batch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zookeeper")
    parser.add_argument("destinations", nargs="+")
    parser.add_argument("--die-before-ack", action="store_true", help="of the first inserted row")
    arguments = parser.parse_args()
    keeper = connect(arguments.zookeeper)
    followers = [Follower(name, arguments.die_before_ack) for name in arguments.destinations]
    for follower in followers:
        keeper.DataWatch(Tree(follower.destination).running, follower.on_running)
    threads = ThreadPoolExecutor(len(followers))
    failed, _ = wait([threads.submit(each.run) for each in followers], return_when=FIRST_EXCEPTION)
    print_exception(failed.pop().exception())
    sys.stderr.flush()
    os._exit(1)  # The other threads never end.


if __name__ == "__main__":
    main()
