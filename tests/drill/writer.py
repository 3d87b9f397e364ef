"""The drills' workload.

A transaction inserts two rows with the next ids, and updates row 0. An ALTER drops the oldest of
three columns and adds one with a new name, so the table keeps its shape, and every value starts
with its column's name. Hence only the definition of a row's own time names it rightly.
"""

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from harness.mysql import MySql, execute

FIRST_COLUMNS = ("kept", "c1", "c2", "c3")


class Writer:
    """Writes a transaction every `pace` seconds, and an ALTER per `alter_every`, unless 0."""

    def __init__(self, mysql: MySql, database: str, pace: float, alter_every: int) -> None:
        self.table = f"{database}.work"
        self.last_id = 0
        self.alters = 0
        self._pace = pace
        self._alter_every = alter_every
        self._columns = list(FIRST_COLUMNS)
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._session = mysql.connect()
        columns = ", ".join(f"{name} VARCHAR(30)" for name in self._columns)
        mysql.sql(f"CREATE DATABASE {database}")
        mysql.sql(f"CREATE TABLE {self.table} (id INT PRIMARY KEY, {columns})")

    def __enter__(self) -> Self:
        self._writing = self._thread.submit(self._write)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._session.close()

    def check(self) -> None:
        """Raises what has ended the writes, if anything has."""
        if self._writing.done():
            self._writing.result()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Meanwhile only the caller writes."""
        with self._lock:
            yield

    def move_to(self, mysql: MySql) -> None:
        with self._lock:
            self._session.close()
            self._session = mysql.connect()

    def transact(self) -> int:
        """Returns the last id."""
        with self._lock:
            last = self.last_id + 2
            rows = ", ".join(
                repr((n, *(f"{name}:{n}" for name in self._columns))) for n in (last - 1, last)
            )
            execute(
                self._session,
                f"BEGIN; INSERT INTO {self.table} (id, kept) VALUES (0, 'kept:{last}')"
                f" ON DUPLICATE KEY UPDATE kept = 'kept:{last}';"
                f"INSERT INTO {self.table} (id, {', '.join(self._columns)}) VALUES {rows}; COMMIT",
            )
            self.last_id = last
            return last

    def alter(self) -> int:
        """Also writes rows after it, and returns their last id."""
        with self._lock:
            self.alters += 1
            old, new = self._columns.pop(1), f"c{self.alters + 3}"
            self._columns.append(new)
            execute(self._session, f"ALTER TABLE {self.table} DROP {old}, ADD {new} VARCHAR(30)")
            return self.transact()

    def _write(self) -> None:
        transactions = 0
        while not self._stopping.wait(self._pace):
            transactions += 1
            if self._alter_every and transactions % self._alter_every == 0:
                self.alter()
            else:
                self.transact()
