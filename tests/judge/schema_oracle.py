"""Feeds a server's binlog to schema_judge and compares its model with information_schema."""

import json
import re
import subprocess
from typing import Any, Self

from harness.mysql import MySql, execute
from harness.paths import BUILD
from judge.logged import Binlog, TableMap

# "database.table" to its default character set and columns, as schema_judge prints them.
Tables = dict[str, Any]

_GEOMETRY = re.compile(r"geom.*|(multi)?(point|linestring|polygon)")
_BINARY_TYPES = {"binary": "char", "varbinary": "varchar"}
_HAS_CHARSET = re.compile(r"(var)?char|.*blob|enum|set")


def _charset(name: str) -> str:
    return "utf8mb3" if name == "utf8" else name


def _column(row: tuple[Any, ...], in_key: bool, of_mariadb: bool) -> list[Any]:
    name, kind, spelling, charset, characters, digits, scale, fraction, extra = row
    if kind == "vector" and of_mariadb:
        kind = "varbinary"
    kind = _BINARY_TYPES.get(kind, kind).replace("text", "blob")
    if _GEOMETRY.fullmatch(kind):
        kind = "geometry"
    length = {"char": characters, "varchar": characters, "decimal": digits, "bit": digits}
    return [
        name,
        kind,
        _charset(charset or "binary") if _HAS_CHARSET.fullmatch(kind) else "",
        length.get(kind, 0),
        scale if kind == "decimal" else fraction or 0,
        spelling.endswith((" unsigned", " zerofill")),
        in_key,
        "INVISIBLE" in extra,
        "auto_increment" in extra,
    ]


def _add_system_time(columns: list[list[Any]], text: str) -> None:
    """Adds what MariaDB's information_schema hides of a system-versioned table."""
    if "WITH SYSTEM VERSIONING" in text and "AS ROW END" not in text:
        has_key = any(column[6] for column in columns)
        for name, in_key in (("row_start", False), ("row_end", has_key)):
            columns.append([name, "timestamp", "", 0, 6, False, in_key, True, False])


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _quote_table(name: str) -> str:
    return ".".join(map(quote, name.split(".")))


class SchemaOracle:
    """Judges the databases that are created after it."""

    def __init__(self, mysql: MySql) -> None:
        self._session = mysql.connect()
        self._query("SET sql_mode = ''")
        self._binlog = Binlog(mysql)
        self._of_mariadb = mysql.product == "MariaDB"
        self._earlier_databases = [name for (name,) in self._query("SHOW DATABASES")]
        options = ["--fold-names"] if mysql.value("SELECT @@lower_case_table_names") else []
        self._judge = subprocess.Popen(
            [BUILD / "tests" / "judge" / "schema_judge", *options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.model: Tables = {}
        self.actual: Tables = {}
        self._texts: dict[str, str] = {}  # Each table's SHOW CREATE TABLE.
        self._descriptions: dict[str, Any] = {}  # By that text.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._judge.communicate()
        self._session.close()

    def follow(self) -> None:
        """Gives the model what has been logged; each table map must have its column count."""
        for event in self._binlog.read():
            if not isinstance(event, TableMap):
                tables = self.model | self._ask({"apply": event})
                self.model = {name: table for name, table in tables.items() if table}
            elif isinstance(table := self.model[event.table], dict):
                hashes = event.column_count - len(table["columns"])
                assert hashes == 0 or (hashes > 0 and self._of_mariadb), f"{event} against {table}"

    def check(self, context: str) -> None:
        """Asserts that the binlog and SHOW CREATE TABLE each lead to what the server has."""
        self.follow()
        before, self.actual = self.actual, self.live_tables()
        for name in self.actual.keys() | self.model.keys():
            actual = self.actual.get(name)
            self._compare(self.model.get(name), actual, before.get(name), f"{name}: {context}")
            if actual and actual != before.get(name):
                database, table = name.split(".")
                text = self._texts[name]
                version = self._binlog.server_version
                create = {"sql": text, "database": database, "server_version": version}
                self._compare(self._ask({"define": create, "table": table}), actual, None, text)

    def drop(self, name: str) -> None:
        """Drops a table, whatever temporary one hides it in another session."""
        self._query(f"DROP TABLE IF EXISTS {_quote_table(name)}")

    def live_tables(self) -> Tables:
        """Asks information_schema, which is slow, about those with a new SHOW CREATE TABLE."""
        names = self._query(
            "SELECT CONCAT(table_schema, '.', table_name) FROM information_schema.tables"
            " WHERE table_schema NOT IN %s AND table_type != 'VIEW'",
            self._earlier_databases,
        )
        self._texts = {
            name: self._query(f"SHOW CREATE TABLE {_quote_table(name)}")[0][1] for (name,) in names
        }
        for name, text in self._texts.items():
            if text not in self._descriptions:
                self._descriptions[text] = self._describe(name)
        return {name: self._descriptions[text] for name, text in self._texts.items()}

    def _describe(self, name: str) -> dict[str, Any]:
        def select(fields: str, view: str, rest: str = "") -> list[tuple[Any, ...]]:
            source = f"information_schema.{view} WHERE table_schema = %s AND table_name = %s"
            return self._query(f"SELECT {fields} FROM {source} {rest}", *name.split("."))

        [(collation,)] = select("table_collation", "tables")
        keys = select("column_name", "statistics", "AND index_name = 'PRIMARY'")
        fields = (
            "column_name, data_type, CONVERT(column_type USING ascii), character_set_name, "
            "character_maximum_length, numeric_precision, numeric_scale, datetime_precision, extra"
        )
        rows = select(fields, "columns", "ORDER BY ordinal_position")
        columns = [_column(row, row[:1] in keys, self._of_mariadb) for row in rows]
        _add_system_time(columns, self._texts[name])
        is_sequence = "SEQUENCE=1" in self._texts[name]
        return {
            "charset": "" if is_sequence else _charset(collation.split("_")[0]),
            # create_options does not tell of PARTITION BY KEY ().
            "partitioned": "PARTITION BY" in self._texts[name],
            "columns": columns,
        }

    @staticmethod
    def _compare(model: Any, actual: Any, before: Any, context: str) -> None:
        assert model == actual, f"{context}\nbefore: {before}\nmodel:  {model}\nMySQL:  {actual}"

    def _query(self, sql: str, *arguments: object) -> list[tuple[Any, ...]]:
        return execute(self._session, sql, *arguments)

    def _ask(self, request: dict[str, Any]) -> Any:
        assert self._judge.stdin
        assert self._judge.stdout
        print(json.dumps(request), file=self._judge.stdin, flush=True)
        return json.loads(self._judge.stdout.readline())
