"""What a consumer writes before it acknowledges: a line of JSON for each batch, then for its ack.

Times are those of CLOCK_MONOTONIC. A row is an after image without its NULLs.
"""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.client import Batch

Line = dict[str, Any]


def batch_line(destination: str, batch: Batch) -> Line:
    entries = [
        {
            "kind": entry.kind,
            "at": "{}:{}".format(*entry.position),
            "sql": entry.change.sql,
            "rows": [{k: v for k, v in row.items() if v is not None} for row in entry.after],
        }
        for entry in batch.entries
    ]
    return {
        "destination": destination,
        "batch": batch.id,
        "time": time.monotonic(),
        "entries": entries,
    }


def ack_line(destination: str, batch: Batch) -> Line:
    return {"destination": destination, "ack": batch.id}


class Journal:
    """Reads a file that is still being written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def new_lines(self) -> Iterator[Line]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                yield json.loads(line)
