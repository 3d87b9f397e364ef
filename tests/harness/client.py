"""A small client of Canal's TCP protocol."""

import hashlib
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from harness import wire
from harness.process import PATIENCE, wait_until

Row = dict[str, str | None]


class RefusedError(Exception):
    """The server answered with an error ACK."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


class Entry:
    """One entry. `kind` is BEGIN, END or the event type, such as INSERT or ALTER."""

    def __init__(self, data: bytes) -> None:
        entry = wire.Entry.FromString(data)
        self.size = len(data)
        self.header = entry.header
        self.database: str = self.header.schemaName
        self.table: str = self.header.tableName
        self.position: tuple[str, int] = (self.header.logfileName, self.header.logfileOffset)
        entry_type = wire.enum_name("EntryType", entry.entryType)
        if entry_type == "ROWDATA":
            self.change = wire.RowChange.FromString(entry.storeValue)
            self.kind = wire.enum_name("EventType", self.change.eventType)
        else:
            self.change = wire.RowChange()
            self.kind = entry_type.removeprefix("TRANSACTION")

    @property
    def before(self) -> list[Row]:
        return [_row(data.beforeColumns) for data in self.change.rowDatas if data.beforeColumns]

    @property
    def after(self) -> list[Row]:
        return [_row(data.afterColumns) for data in self.change.rowDatas if data.afterColumns]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.database}.{self.table} at {self.position}>"


def _row(columns: Iterable[Any]) -> Row:
    return {column.name: None if column.isNull else column.value for column in columns}


def kinds(entries: Iterable[Entry]) -> list[str]:
    return [entry.kind for entry in entries]


def rows(entries: Iterable[Entry]) -> list[Row]:
    """The after images."""
    return [row for entry in entries for row in entry.after]


def ids(entries: Iterable[Entry]) -> list[int]:
    """The column `id` of the after images."""
    return [int(str(row["id"])) for row in rows(entries)]


@dataclass
class Batch:
    id: int
    entries: list[Entry]


def _sha1(data: bytes) -> bytes:
    return hashlib.sha1(data).digest()


def password_hash(password: str) -> str:
    """The value for canal.passwd."""
    return _sha1(_sha1(password.encode())).hex()


class Connection:
    """Frames over a socket, from just after the server's handshake."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")
        self.seed: bytes = wire.Handshake.FromString(self.receive(wire.Packet.HANDSHAKE)).seeds

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def send(self, packet_type: int, body: Any) -> None:
        frame = wire.Packet(type=packet_type, body=body.SerializeToString()).SerializeToString()
        self.socket.sendall(len(frame).to_bytes(4, "big") + frame)

    def _read(self, size: int) -> bytes:
        data = self._input.read(size)
        if len(data) < size:
            raise ConnectionResetError("the server closed the connection")
        return data

    def receive(self, packet_type: int) -> bytes:
        """Returns the body of the next packet, which must be of that type."""
        packet = wire.Packet.FromString(self._read(int.from_bytes(self._read(4), "big")))
        if packet.type == wire.Packet.ACK and (ack := wire.Ack.FromString(packet.body)).error_code:
            raise RefusedError(ack.error_code, ack.error_message.decode())
        if packet.type != packet_type:
            raise ValueError(f"expected a packet of type {packet_type}, got {packet.type}")
        return bytes(packet.body)

    def login(self, user: str = "", password: str = "", **fields: object) -> None:
        once = _sha1(password.encode())
        token = bytes(a ^ b for a, b in zip(once, _sha1(self.seed + _sha1(once)), strict=True))
        auth = wire.ClientAuth(username=user.encode(), password=token.hex().encode(), **fields)
        self.send(wire.Packet.CLIENTAUTHENTICATION, auth)
        self.receive(wire.Packet.ACK)


class Client(Connection):
    """One consumer's requests."""

    def __init__(self, port: int, destination: str, client_id: int = 1001) -> None:
        super().__init__(port)
        self.identity = {"destination": destination.encode(), "client_id": b"%d" % client_id}

    def subscribe(self, table_filter: str = "") -> None:
        request = wire.Subscription(filter=table_filter.encode(), **self.identity)
        self.send(wire.Packet.SUBSCRIPTION, request)
        self.receive(wire.Packet.ACK)

    def unsubscribe(self) -> None:
        self.send(wire.Packet.UNSUBSCRIPTION, wire.Subscription(**self.identity))
        self.receive(wire.Packet.ACK)

    def get(self, size: int = 1000, timeout_ms: int = -1) -> Batch:
        request = wire.Get(fetch_size=size, timeout=timeout_ms, unit=2, **self.identity)
        self.send(wire.Packet.GET, request)
        reply = wire.Messages.FromString(self.receive(wire.Packet.MESSAGES))
        return Batch(reply.batch_id, [Entry(data) for data in reply.messages])

    def ack(self, batch_id: int) -> None:
        self.send(wire.Packet.CLIENTACK, wire.BatchReference(batch_id=batch_id, **self.identity))

    def rollback(self, batch_id: int = 0) -> None:
        request = wire.BatchReference(batch_id=batch_id, **self.identity)
        self.send(wire.Packet.CLIENTROLLBACK, request)

    def next_batch(self, size: int = 1000) -> Batch:
        """Waits for a batch that is not empty."""
        return wait_until(lambda: batch if (batch := self.get(size)).entries else None, "a batch")

    def read_until(self, is_last: Callable[[Entry], bool], *, ack: bool = True) -> list[Entry]:
        """Reads up to the chosen entry and on to the end of its transaction.

        Whatever else is in the last batch is returned too, so that a test sees it.
        """
        entries: list[Entry] = []
        found = in_transaction = False
        while not found or in_transaction:
            try:
                batch = self.next_batch()
            except TimeoutError as error:
                raise TimeoutError(f"{error} after {entries[-10:]}") from None
            for entry in batch.entries:
                found = found or is_last(entry)
                if entry.kind in ("BEGIN", "END"):
                    in_transaction = entry.kind == "BEGIN"
            entries += batch.entries
            if ack:
                self.ack(batch.id)
        if ack:
            self.confirm()
        return entries

    def read_to_id(self, row_id: int, *, ack: bool = True) -> list[Entry]:
        """Reads through the transaction that writes the row with this `id`."""
        wanted = str(row_id)
        return self.read_until(
            lambda entry: any(row.get("id") == wanted for row in entry.after), ack=ack
        )

    def confirm(self) -> None:
        """Waits until earlier acks and rollbacks, which have no answer, have been carried out.

        Raises the refusal of one, if there was any. The server answers requests in order, and this
        one with 401.
        """
        self.send(wire.Packet.GET, wire.Get(timeout=-1))
        try:
            self.receive(wire.Packet.MESSAGES)
        except RefusedError as refusal:
            if refusal.code != 401:
                self._read(int.from_bytes(self._read(4), "big"))
                raise

    def read_to_refusal(self) -> tuple[list[Entry], str]:
        """Reads and acknowledges until a get is refused. Returns the entries and the reason."""
        entries: list[Entry] = []
        try:
            while True:
                batch = self.next_batch()
                entries += batch.entries
                self.ack(batch.id)
        except RefusedError as refusal:
            return entries, str(refusal)
        except TimeoutError:
            raise TimeoutError(f"no get was refused; got {entries[-10:]}") from None

    def read_after_refusals(self) -> list[Entry]:
        """Waits until a stopped stream delivers again. Returns the first batch's entries."""

        def try_get() -> list[Entry]:
            try:
                return self.get().entries
            except RefusedError:
                return []

        return wait_until(try_get, "the stream to heal")
