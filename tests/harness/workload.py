"""Writes in the background whose rows show whether they were delivered rightly."""

import contextlib
import itertools
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import pymysql

from harness.client import Entry, Row, rows
from harness.mysql import MySql, execute
from harness.process import wait_until

ROWS_PER_TRANSACTION = 3
_TRANSACTIONS_PER_ALTER = 15
_CONNECTION_LOST = {1053, 1317, 2003, 2006, 2013}


class Workload:
    """Inserts rows with rising ids into the table `work`, and keeps swapping two of its columns.

    The columns have one type, and each value starts with its column's name, so only the right
    definition for a row's time decodes it. Restarts of MySQL are borne.
    """

    def __init__(self, mysql: MySql, database: str) -> None:
        self.transactions = 0
        self._mysql = mysql
        self._table = f"{database}.work"
        self._ids = itertools.count(1)
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(max_workers=1)
        mysql.sql(f"CREATE TABLE {self._table} (id INT PRIMARY KEY, a VARCHAR(20), b VARCHAR(20))")

    def __enter__(self) -> Self:
        self._writer = self._thread.submit(self._write)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._writer.result()
        self._thread.shutdown()

    def wait_for_more(self, transactions: int = _TRANSACTIONS_PER_ALTER + 1) -> None:
        goal = self.transactions + transactions
        wait_until(lambda: self.transactions >= goal or self._writer.done(), "more writes")

    def finish(self) -> list[int]:
        """Once the writer has stopped, adds a last row. Returns all ids in the table."""
        self._mysql.sql(self._insert())
        return [row[0] for row in self._mysql.sql(f"SELECT id FROM {self._table} ORDER BY id")]

    def _insert(self) -> str:
        n = next(self._ids)
        return f"INSERT INTO {self._table} (id, a, b) VALUES ({n}, 'a{n}', 'b{n}');"

    def _write(self) -> None:
        while not self._stopping.wait(0.02):
            try:
                self._write_in_one_session()
            except pymysql.OperationalError as error:
                if error.args[0] not in _CONNECTION_LOST:
                    raise

    def _write_in_one_session(self) -> None:
        moved = itertools.cycle("ba")
        with contextlib.closing(self._mysql.connect()) as session:
            while not self._stopping.wait(0.003):
                inserts = "".join(self._insert() for _ in range(ROWS_PER_TRANSACTION))
                execute(session, f"BEGIN; {inserts} COMMIT")
                self.transactions += 1
                if self.transactions % _TRANSACTIONS_PER_ALTER == 0:
                    change = f"MODIFY {next(moved)} VARCHAR(20) AFTER id"
                    execute(session, f"ALTER TABLE {self._table} {change}")


def misnamed_rows(entries: Iterable[Entry]) -> list[Row]:
    return [
        row
        for row in rows(entries)
        if row != {"id": row["id"], "a": f"a{row['id']}", "b": f"b{row['id']}"}
    ]
