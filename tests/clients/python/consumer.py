"""Gets a batch, rolls it back, gets it again and acknowledges it. Takes PORT FILTER."""

import sys
from collections.abc import Iterable
from typing import Any

from canal.client import Client
from canal.protocol import EntryProtocol_pb2 as protocol


def format_columns(columns: Iterable[Any]) -> str:
    return "".join(f" {c.name}={'NULL' if c.isNull else c.value}" for c in columns)


def print_next_batch(canal: Client) -> int:
    while not (batch := canal.get_without_ack(100))["entries"]:
        pass
    for entry in batch["entries"]:
        if entry.entryType != protocol.ROWDATA:
            print(">", protocol.EntryType.Name(entry.entryType))
            continue
        change = protocol.RowChange.FromString(entry.storeValue)
        for row in change.rowDatas:
            print(
                f"> {protocol.EventType.Name(change.eventType)} {entry.header.tableName}"
                f"{format_columns(row.beforeColumns)} ->{format_columns(row.afterColumns)}"
            )
    return int(batch["id"])


def main() -> None:
    canal = Client()
    canal.connect("127.0.0.1", int(sys.argv[1]))
    canal.check_valid()
    canal.subscribe(filter=sys.argv[2].encode())
    canal.rollback(print_next_batch(canal))
    canal.ack(print_next_batch(canal))
    canal.rollback(0)
    print("> left", len(canal.get(100)["entries"]))
    canal.disconnect()


if __name__ == "__main__":
    main()
