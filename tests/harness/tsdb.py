"""A database for the shared schema history."""

import itertools
import json

from harness.mysql import PASSWORD, MySql

_numbers = itertools.count(1)


class Tsdb:
    """A new database on `mysql`, with an account that has just the documented privileges."""

    def __init__(self, mysql: MySql) -> None:
        self.mysql = mysql
        self.name = f"tsdb{next(_numbers)}"
        mysql.sql(
            f"CREATE DATABASE {self.name}; CREATE USER {self.name} IDENTIFIED BY '{PASSWORD}';"
            f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON {self.name}.* TO {self.name}"
        )

    def url(self, address: str = "") -> str:
        return f"jdbc:mysql://{address or self.mysql.address}/{self.name}"

    def settings(self, address: str = "") -> dict[str, object]:
        return {
            "tsdb.url": f"{self.url(address)}?useUnicode=true&useSSL=false",
            "tsdb.dbUsername": self.name,
            "tsdb.dbPassword": PASSWORD,
        }

    def versions(self) -> list[str]:
        """Of all destinations, oldest first."""
        query = f"SELECT id FROM {self.name}.millrace_history_versions ORDER BY serial"
        return [row[0].decode() for row in self.mysql.sql(query)]

    def keep_only(self, versions: list[str]) -> None:
        """Does what restoring an old backup does."""
        for table in ("versions", "parts"):
            statement = f"DELETE FROM {self.name}.millrace_history_{table} WHERE id NOT IN %s"
            self.mysql.sql(statement, [*versions, ""])

    def create_canal_tables(self) -> None:
        shared = (
            "id BIGINT AUTO_INCREMENT PRIMARY KEY, gmt_create DATETIME NOT NULL,"
            " gmt_modified DATETIME NOT NULL, destination VARCHAR(128), binlog_file VARCHAR(64),"
            " binlog_offest BIGINT, binlog_master_id VARCHAR(64), binlog_timestamp BIGINT,"
            " extra TEXT, UNIQUE (destination, binlog_master_id, binlog_file, binlog_offest)"
        )
        self.mysql.sql(
            f"CREATE TABLE {self.name}.meta_snapshot ({shared}, data LONGTEXT);"
            f"CREATE TABLE {self.name}.meta_history ({shared}, use_schema VARCHAR(1024),"
            " sql_schema VARCHAR(1024), sql_table VARCHAR(1024), sql_text LONGTEXT,"
            " sql_type VARCHAR(256))"
        )

    def leave_canal_snapshot(self, database: str, statement: str) -> None:
        """Writes what Canal does at its first start."""
        self.create_canal_tables()
        self.mysql.next_second()  # Of DDL in its own second, nobody knows whether it is included.
        self.mysql.sql(
            f"INSERT INTO {self.name}.meta_snapshot VALUES"
            " (NULL, NOW(), NOW(), 'example', '0', 0, '-1', -2, NULL, %s)",
            json.dumps({f"`{database}`": f"{statement}; \n"}),
        )
        self.mysql.next_second()

    def canal_snapshot_for(self, milliseconds: int) -> dict[str, str]:
        """The scripts, by database, that Canal would take for a cursor of that time."""
        query = (
            f"SELECT data FROM {self.name}.meta_snapshot WHERE binlog_timestamp < %s"
            " ORDER BY binlog_timestamp DESC, id DESC LIMIT 1"
        )
        return dict(json.loads(self.mysql.value(query, milliseconds)))
