"""What the tests of snapshots share."""

import json
from collections.abc import Iterable
from typing import Any

from harness.client import Client, Entry
from harness.server import Server

INITIAL = {"millrace.instance.snapshot": "initial"}
RATE = "millrace.instance.snapshot.rate"


def is_loaded(entry: Entry) -> bool:
    return any((prop.key, prop.value) == ("snapshot", "true") for prop in entry.header.props)


def loaded(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if is_loaded(entry)]


def stored_cursor(server: Server) -> dict[str, Any]:
    """Millrace's own fields of the only consumer's cursor."""
    (client,) = json.loads(server.meta_file().read_text("utf-8"))["clientDatas"]
    return dict(client["cursor"]["millrace"])


def stored_progress(server: Server) -> dict[str, Any]:
    return dict(stored_cursor(server).get("snapshot", {}))


def take(client: Client) -> list[Entry]:
    """Acknowledges and returns a batch, if there is one."""
    batch = client.get()
    if batch.entries:
        client.ack(batch.id)
    return batch.entries


def read_to_state(server: Server, client: Client, state: str = "done") -> list[Entry]:
    """Reads until `millrace snapshot status` has that state."""
    entries: list[Entry] = []

    def is_there() -> bool:
        while batch := take(client):
            entries.extend(batch)
        return f": {state}: " in server.succeed("snapshot", "status")

    server.process.wait_for(is_there, f"the snapshot was {state}")
    return entries
