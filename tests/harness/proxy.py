"""A TCP proxy that cuts, stalls, silences and damages the links to a server."""

import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Self


class Link:
    """One connection through the proxy."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client = client
        self.server = server
        self.sent = bytearray()  # All that the client has sent.
        self.received = 0  # How many bytes it has been given.
        self.silent = False

    def cut(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Valve:
    """Stalls the links of some proxies as a partition does: nothing is lost or arrives."""

    def __init__(self) -> None:
        self._open = threading.Event()
        self._trigger: bytes | None = None
        self.open()

    @property
    def is_shut(self) -> bool:
        return not self._open.is_set()

    def open(self) -> None:
        self._trigger = None
        self._open.set()

    def shut(self) -> None:
        self._open.clear()

    def shut_at(self, trigger: bytes) -> None:
        """Shuts in front of the next request that has these bytes in one piece."""
        self._trigger = trigger

    def admit(self, request: bytes = b"") -> None:
        if (trigger := self._trigger) and trigger in request:
            self.shut()
        self._open.wait()


class Proxy:
    """Forwards to a loopback port. The public attributes may be changed at any time.

    Unless it `records`, it keeps neither what was sent nor links that have ended.
    """

    def __init__(
        self,
        target_port: int,
        host: str = "127.0.0.1",
        *,
        valve: Valve | None = None,
        records: bool = True,
    ) -> None:
        self.target_port = target_port
        self.valve = valve or Valve()
        self._records = records
        self.links: list[Link] = []
        # Called before each connection to the server.
        self.on_connect: Callable[[], object] = lambda: None
        # Bytes from the server that are replaced, if they come in one piece, and their stand-in.
        self.damage: tuple[bytes, bytes] | None = None
        # The same for bytes from the client.
        self.rewrite_requests: tuple[bytes, bytes] | None = None
        self._budget: int | None = None
        self._listener = socket.create_server((host, 0))
        self.address = f"{host}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self.valve.open()

    def cut(self) -> None:
        for link in list(self.links):
            link.cut()

    def cut_after(self, size: int) -> None:
        """Cuts one link, once the server has sent that many more bytes."""
        self._budget = size

    @property
    def cut_is_pending(self) -> bool:
        return self._budget is not None

    def silence(self) -> None:
        """Makes the present links swallow everything, closes included. New links work."""
        for link in list(self.links):
            link.silent = True

    def _accept(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            self.on_connect()
            try:
                server = socket.create_connection(("127.0.0.1", self.target_port))
            except OSError:
                client.close()
                continue
            threading.Thread(target=self._serve, args=[Link(client, server)], daemon=True).start()

    def _serve(self, link: Link) -> None:
        self.links.append(link)
        with link.client, link.server:
            for end in (link.client, link.server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=self._to_client, args=[link], daemon=True)
            answers.start()
            with contextlib.suppress(OSError):
                while data := link.client.recv(1 << 16):
                    if self._records:
                        link.sent += data
                    self.valve.admit(data)
                    if rewrite := self.rewrite_requests:
                        data = data.replace(*rewrite)
                    if not link.silent:
                        link.server.sendall(data)
            self._pass_close(link)
            answers.join()
        if not self._records:
            self.links.remove(link)

    def _pass_close(self, link: Link) -> None:
        self.valve.admit()
        if not link.silent:
            link.cut()

    def _to_client(self, link: Link) -> None:
        with contextlib.suppress(OSError):
            while data := link.server.recv(1 << 16):
                self.valve.admit()
                if link.silent:
                    continue
                if damage := self.damage:
                    data = data.replace(*damage)
                if (budget := self._budget) is not None:
                    if budget <= len(data):
                        link.client.sendall(data[:budget])
                        self._budget = None
                        break
                    self._budget = budget - len(data)
                link.client.sendall(data)
                link.received += len(data)
        self._pass_close(link)
