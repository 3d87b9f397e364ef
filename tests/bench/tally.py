"""Sums up a reader's output. drain.cc and DrainWithDebezium.java compute the same numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.mysql import PASSWORD, USER, MySql
from harness.process import run, scratch_folder

TIME_LIMIT = 1800
TYPES = {"INSERT": 1, "UPDATE": 2, "DELETE": 3}

# A row of `mysqlbinlog -v`: its type, table, key, and the number of the last column.
_ROW = re.compile(
    rb"\n### (INSERT|UPDATE|DELETE) (?:\w+ )?`(\w+)`\.`(\w+)`\n"
    rb"(?:### WHERE\n(?:###   @.*\n)+(?=### SET))?"
    rb"### \w+\n###   @1=(\d+)(?:\n###   @.*)*\n###   @(\d+)="
)


@dataclass
class Tally:
    inserts: int = 0
    updates: int = 0
    deletes: int = 0
    columns: int = 0  # Of the after images, and the before images of deletes.
    digest: int = 0  # Of the keys and types, in order.

    @property
    def rows(self) -> int:
        return self.inserts + self.updates + self.deletes

    def add(self, kind: str, key: int, columns: int) -> None:
        self.inserts += kind == "INSERT"
        self.updates += kind == "UPDATE"
        self.deletes += kind == "DELETE"
        self.columns += columns
        self.digest = (self.digest * 1000003 + key * 4 + TYPES[kind]) % 2**64

    def check(self, reader: str, found: "Tally") -> None:
        if found != self:
            raise RuntimeError(f"{reader} delivered {found}, but {self} was written")


def mysqlbinlog(mysql: MySql, file: str, output: Path) -> list[str | Path]:
    """The command that decodes the binlog from that file on."""
    return [
        *(mysql.program("mysqlbinlog"), "--no-defaults", "--read-from-remote-server"),
        *("--to-last-log", "--host=127.0.0.1", f"--port={mysql.port}", f"--user={USER}"),
        *(f"--password={PASSWORD}", "--ssl-mode=DISABLED", "--get-server-public-key", "-v"),
        *("--base64-output=DECODE-ROWS", f"--result-file={output}", file),
    ]


def tally_binlog(mysql: MySql, file: str, tables: str) -> Tally:
    """Of the rows that mysqlbinlog prints for the tables that match."""
    text = scratch_folder("mysqlbinlog") / "text"
    run(mysqlbinlog(mysql, file, text), timeout=TIME_LIMIT)
    tally, wanted = Tally(), re.compile(tables.encode())
    for row in _ROW.finditer(text.read_bytes()):
        if wanted.fullmatch(row[2] + b"." + row[3]):
            tally.add(row[1].decode(), int(row[4]), int(row[5]))
    text.unlink()
    return tally
