"""Applies entries to a second MySQL, which then judges them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pymysql
from pymysql.constants import ER

from harness.client import Entry
from harness.mysql import MySql

_BYTES = {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"}
_NUMBERED = {"enum", "set", "bit"}
_FLOATING = {"float", "double"}


class MismatchError(Exception):
    """An entry does not fit the table as it is at that point of the replay."""


def _quote(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    is_key: bool
    is_generated: bool

    @property
    def selector(self) -> str:
        """An expression that gives the value by Canal's conventions."""
        name = _quote(self.name)
        if self.type in _BYTES:
            return f"CAST({name} AS BINARY)"
        if self.type in _NUMBERED:
            return f"CAST({name} + 0 AS CHAR)"
        return f"CAST({name} AS CHAR)"

    def meaning(self, value: str | bytes | None) -> object:
        """Evens out the notations that rightly differ between entries and SELECT."""
        if value is None:
            return None
        if isinstance(value, bytes):
            return value.decode("latin-1")
        if self.type == "json":
            return json.dumps(json.loads(value))
        return float(value) if self.type in _FLOATING else value

    def literal(self, text: str | None) -> str:
        if text is None:
            return "NULL"
        if self.type in _BYTES:
            return f"X'{text.encode('latin-1').hex()}'"
        if self.type in _NUMBERED:
            return str(int(text))
        return f"'{pymysql.converters.escape_string(text)}'"


Image = dict[Column, str | None]


def _columns(mysql: MySql, database: str, table: str) -> list[Column]:
    described = mysql.sql(
        "SELECT column_name, data_type, column_key = 'PRI', generation_expression <> ''"
        " FROM information_schema.columns WHERE table_schema = %s AND table_name = %s"
        " ORDER BY ordinal_position",
        database,
        table,
    )
    return [Column(name, kind, bool(key), bool(made)) for name, kind, key, made in described]


def _select(mysql: MySql, columns: Sequence[Column], rest: str) -> list[dict[str, object]]:
    selected = mysql.sql(f"SELECT {', '.join(column.selector for column in columns)} FROM {rest}")
    return [
        {column.name: column.meaning(value) for column, value in zip(columns, row, strict=True)}
        for row in selected
    ]


def contents(mysql: MySql, database: str) -> dict[str, list[dict[str, object]]]:
    """The rows of each table, invisible columns included, in key order."""
    tables = {}
    mysql.sql("SET time_zone = '+00:00'")
    for table, kind in mysql.sql(f"SHOW FULL TABLES FROM {_quote(database)}"):
        if kind == "BASE TABLE":
            columns = _columns(mysql, database, table)
            key = ", ".join(_quote(column.name) for column in columns if column.is_key)
            tables[table] = _select(mysql, columns, f"{_quote(database, table)} ORDER BY {key}")
    return tables


def _equalities(image: Image, separator: str) -> str:
    return separator.join(f"{_quote(c.name)} = {c.literal(text)}" for c, text in image.items())


def _where(image: Image) -> str:
    return "WHERE " + _equalities({c: text for c, text in image.items() if c.is_key}, " AND ")


class Mirror:
    """Every table needs a primary key. TIMESTAMP text is taken as UTC."""

    def __init__(self, mysql: MySql) -> None:
        self._mysql = mysql

    def apply(self, entries: Iterable[Entry], ddl_time_zone: str = "+00:00") -> None:
        for entry in entries:
            if entry.change.isDdl:
                self._apply_ddl(entry.change, ddl_time_zone)
            elif entry.kind in ("INSERT", "UPDATE", "DELETE"):
                self._apply_rows(entry)
            elif entry.kind not in ("BEGIN", "END") and not self._is_annotation(entry):
                raise MismatchError(f"{entry} changes neither rows nor definitions")

    def _is_annotation(self, entry: Entry) -> bool:
        return self._mysql.product == "MariaDB" and entry.kind == "QUERY" and not entry.table

    def _apply_ddl(self, change: Any, time_zone: str) -> None:
        self._mysql.sql("SET sql_mode = DEFAULT, time_zone = %s", time_zone)
        # For CREATE and DROP DATABASE, the default database is the one that may not exist.
        if self._mysql.sql(
            "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s", change.ddlSchemaName
        ):
            self._mysql.sql(f"USE {_quote(change.ddlSchemaName)}")
        statement = change.sql.removesuffix(" START TRANSACTION")
        try:
            self._mysql.sql(statement)
        except pymysql.ProgrammingError as error:
            if error.args[0] != ER.PARSE_ERROR:
                raise
            self._mysql.sql("SET sql_mode = 'ANSI'")  # Entries do not tell the session's mode.
            self._mysql.sql(statement)

    def _apply_rows(self, entry: Entry) -> None:
        self._mysql.sql("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'")
        table = _quote(entry.database, entry.table)
        columns = _columns(self._mysql, entry.database, entry.table)
        for row in entry.change.rowDatas:
            before = self._image(entry, columns, row.beforeColumns)
            after = self._image(entry, columns, row.afterColumns)
            values = _equalities({c: text for c, text in after.items() if not c.is_generated}, ", ")
            if entry.kind == "INSERT":
                self._mysql.sql(f"INSERT INTO {table} SET {values}")
            else:
                self._expect(entry, before)
                action = f"UPDATE {table} SET {values}" if after else f"DELETE FROM {table}"
                self._mysql.sql(f"{action} {_where(before)}")
            if after:
                self._expect(entry, before | after)

    @staticmethod
    def _image(entry: Entry, columns: Sequence[Column], delivered: Iterable[Any]) -> Image:
        known = {(index, c.name, c.is_key): c for index, c in enumerate(columns)}
        image = {}
        for item in delivered:
            identity = (item.index, item.name, item.isKey)
            if identity not in known:
                raise MismatchError(f"{entry} has the column {identity}, the table {list(known)}")
            image[known[identity]] = None if item.isNull else item.value
        return image

    def _expect(self, entry: Entry, image: Image) -> None:
        table = _quote(entry.database, entry.table)
        stored = _select(self._mysql, list(image), f"{table} {_where(image)}")
        delivered = {column.name: column.meaning(text) for column, text in image.items()}
        if stored != [delivered]:
            raise MismatchError(f"{entry} has {delivered!s:.1000}, the table {stored!s:.1000}")
