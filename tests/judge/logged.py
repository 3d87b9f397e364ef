"""Reads statements and table maps from a server's binlog files, independently of Millrace."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.mysql import MySql

_HEADER = struct.Struct("<IBIIIH")
_CHECKSUM_SIZE = 4
_QUERY, _ROTATE, _TABLE_MAP = 2, 4, 19
_THREAD_SPECIFIC = 0x4
_MARIADB_VERSIONS = 10_000_000

_SQL_MODE, _CHARSETS, _INVOKER, _UPDATED_DATABASES, _XID = 1, 4, 11, 12, 17
_FIXED_SIZES = {0: 4, 1: 8, 3: 4, 4: 6, 7: 2, 8: 2, 9: 8, 13: 3, 16: 1, 17: 8, 18: 2, 19: 1, 20: 1}
_TOO_MANY_DATABASES = 254
_ALTER_PHASE, _COMMITS_ALTER = 130, 4
_DEFAULT_COLLATIONS = 131
_FIXED_SIZES |= {
    128: 3,
    129: 8,
    _ALTER_PHASE: 9,
}  # MariaDB's. The last may be shorter, but ends them.


class TableMap(NamedTuple):
    table: str
    column_count: int


def _status_variables(block: bytes) -> dict[int, bytes]:
    variables = {}
    while block:
        code, block = block[0], block[1:]
        if code in _FIXED_SIZES:
            size = _FIXED_SIZES[code]
        elif code == _DEFAULT_COLLATIONS:
            size = 1 + 4 * block[0]
        elif code == _UPDATED_DATABASES:
            size = 1
            for _ in range(block[0] % _TOO_MANY_DATABASES):
                size = block.index(0, size) + 1
        else:
            size = 1 + block[0]
            if code == _INVOKER:
                size += 1 + block[size]
        variables[code], block = block[:size], block[size:]
    return variables


def _table_map(body: bytes) -> TableMap:
    database, table, rest = body[9:].split(b"\0", 2)
    return TableMap(f"{database.decode()}.{table[1:].decode()}", rest[0])


class Binlog:
    """Follows the binlog from its present end."""

    def __init__(self, mysql: MySql) -> None:
        major, minor, patch = (int(part) for part in mysql.version.split("."))
        self.server_version = major * 10000 + minor * 100 + patch
        if mysql.product == "MariaDB":
            self.server_version += _MARIADB_VERSIONS
        file, self._offset, _ = mysql.position()
        self._file: Path = mysql.data / file
        # MariaDB's list of collations has no ids for those that go with several character sets.
        view = "collations" if mysql.product == "MySQL" else "collation_character_set_applicability"
        self._charsets = dict(
            mysql.sql(f"SELECT id, character_set_name FROM information_schema.{view}")
        )

    def read(self) -> Iterator[dict[str, Any] | TableMap]:
        """What was logged since the last call; statements come as schema_judge takes them."""
        while True:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                header = file.read(_HEADER.size)
                if not header:
                    return
                _, kind, _, size, _, flags = _HEADER.unpack(header)
                body = file.read(size - _HEADER.size - _CHECKSUM_SIZE)
            self._offset += size
            if kind == _ROTATE:
                self._file, self._offset = self._file.with_name(body[8:].decode()), 4
            elif kind == _TABLE_MAP:
                yield _table_map(body)
            elif kind == _QUERY and (statement := self._statement(body, flags)):
                yield statement

    def _statement(self, body: bytes, flags: int) -> dict[str, Any] | None:
        database_size, error, status_size = struct.unpack_from("<BHH", body, 8)
        variables = _status_variables(body[13 : 13 + status_size])
        if _ALTER_PHASE in variables and not variables[_ALTER_PHASE][0] & _COMMITS_ALTER:
            return None
        client, _, server = struct.unpack("<HHH", variables[_CHARSETS])
        text = body[13 + status_size :]
        encoding = "gbk" if self._charsets[client] == "gbk" else "utf-8"
        return {
            "sql": text[database_size + 1 :].decode(encoding),
            "database": text[:database_size].decode(),
            "sql_mode": int.from_bytes(variables[_SQL_MODE], "little"),
            "server_version": self.server_version,
            "server_charset": self._charsets[server],
            "has_xid": _XID in variables,
            "thread_specific": bool(flags & _THREAD_SPECIFIC),
            "failed": error != 0,
        }
