"""The table that a consumer builds from what it gets, and what was wrong with that."""

import re
from collections import Counter
from typing import NamedTuple

from drill.journal import Line
from drill.writer import FIRST_COLUMNS

Row = dict[str, str]


class Arrival(NamedTuple):
    """A batch with a row that had not come before."""

    time: float
    series: int  # The upper half of the batch id, which each leader raises.
    last_id: int


class Target:
    """Applies rows by key and each ALTER once, as a consumer of an at-least-once stream must."""

    def __init__(self) -> None:
        self.last_id = 0
        self.series = 0
        self.repeated_rows = 0
        self.repeated_acknowledged = 0  # Transactions.
        self.misnamed = 0
        self.first_misnamed: Row = {}
        self.arrivals: list[Arrival] = []
        self.alters: Counter[str] = Counter()  # By the added column.
        self.alter_positions: dict[str, str] = {}
        self.first_entries: dict[int, str] = {}  # By series.
        self._columns = ["id", *FIRST_COLUMNS]
        self._rows: dict[int, Row] = {}
        self._written = 0  # Rows of the writer's; those below 0 are a snapshot's.
        # A transaction is known by its last id.
        self._transaction = 0
        self._ended_in: dict[int, int] = {}  # By batch id.
        self._acknowledged = 0

    def take(self, line: Line) -> None:
        if "ack" in line:
            self._acknowledged = max(self._acknowledged, self._ended_in.pop(line["ack"], 0))
            return
        self.series = line["batch"] >> 32
        self.first_entries.setdefault(self.series, line["entries"][0]["at"])
        known = self.last_id
        for entry in line["entries"]:
            if entry["kind"] == "ALTER":
                self._alter(entry["sql"], entry["at"])
            elif entry["kind"] == "END" and self._transaction:
                self.repeated_acknowledged += self._transaction <= self._acknowledged
                self._ended_in[line["batch"]] = self._transaction
                self._transaction = 0
            for row in entry["rows"]:
                self._store(row)
        if self.last_id > known:
            self.arrivals.append(Arrival(line["time"], self.series, self.last_id))

    def _alter(self, statement: str, position: str) -> None:
        ((old, new),) = re.findall(r"DROP (\w+), ADD (\w+)", statement)
        if new not in self.alters:
            self._columns = [name for name in self._columns if name != old] + [new]
            self.alter_positions[new] = position
        self.alters[new] += 1

    def _store(self, row: Row) -> None:
        if any(name != "id" and not value.startswith(f"{name}:") for name, value in row.items()):
            self.misnamed += 1
            self.first_misnamed = self.first_misnamed or row
        if (key := int(row["id"])) > 0:
            self.repeated_rows += key in self._rows
            self._written += key not in self._rows
            self._transaction = key
            self.last_id = max(self.last_id, key)
        self._rows[key] = row

    @property
    def lost_rows(self) -> int:
        """Those that were passed over; the ids have no gaps at the source."""
        return self.last_id - self._written

    @property
    def lost_alters(self) -> int:
        return int(self._columns[-1][1:]) - 3 - len(self.alters)

    def contents(self) -> dict[int, Row]:
        """By id, without NULLs."""
        return {
            key: {name: row[name] for name in self._columns if name in row}
            for key, row in self._rows.items()
        }
