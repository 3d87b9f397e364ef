"""A TCP proxy that cuts, silences and damages the links to a server."""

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


class Proxy:
    """Forwards to a loopback port. The public attributes may be changed at any time."""

    def __init__(self, target_port: int, host: str = "127.0.0.1") -> None:
        self.target_port = target_port
        self.links: list[Link] = []
        # Called before each connection to the server.
        self.on_connect: Callable[[], object] = lambda: None
        # Bytes from the server that are replaced, if they come in one piece, and their stand-in.
        self.damage: tuple[bytes, bytes] | None = None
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
                    link.sent += data
                    if not link.silent:
                        link.server.sendall(data)
            if not link.silent:
                link.cut()
            answers.join()

    def _to_client(self, link: Link) -> None:
        with contextlib.suppress(OSError):
            while data := link.server.recv(1 << 16):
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
        if not link.silent:
            link.cut()
