"""Shows changes flowing from a throwaway MySQL or MariaDB through Millrace to a client."""

import argparse
import contextlib
import signal
from collections.abc import Callable

from harness.client import Entry, Row
from harness.mariadb import MariaDb
from harness.mysql import PASSWORD, USER, InstalledMySql, MySql
from harness.paths import MILLRACE
from harness.server import DESTINATION, Server

SOURCES: dict[str, Callable[[], MySql]] = {
    "conda": MySql,
    "path": InstalledMySql,
    "mariadb": lambda: MariaDb("--binlog-annotate-row-events=OFF"),
}
STATEMENTS = (
    "CREATE TABLE orders (id INT PRIMARY KEY, item VARCHAR(40), price DECIMAL(8,2))",
    "INSERT INTO orders VALUES (1, 'kettle', 24.50), (2, 'teapot', 18.00)",
    "UPDATE orders SET price = 21.90 WHERE id = 1",
    "ALTER TABLE orders ADD quantity INT NOT NULL DEFAULT 1 AFTER item",
    "INSERT INTO orders VALUES (3, 'cup', 6, 3.20)",
    "DELETE FROM orders WHERE id = 2",
)


def _format(row: Row) -> str:
    return " ".join(f"{name}={'NULL' if value is None else value}" for name, value in row.items())


def _show(entry: Entry) -> None:
    subject = f"  {entry.kind:6} {entry.database}.{entry.table} "
    if entry.change.isDdl:
        print(subject, "at {}:{}".format(*entry.position))
    images = [image for image in (entry.before, entry.after) if image]
    for row in zip(*images, strict=True):
        print(subject, "  ->  ".join(map(_format, row)))


def _stay_up(mysql: MySql, server: Server) -> None:
    endings = {signal.SIGINT, signal.SIGTERM}
    for ending in endings:
        signal.signal(ending, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        print(
            "\nBoth servers stay up until you press Ctrl-C.\n"
            f"  Canal clients  127.0.0.1:{server.port}, destination {DESTINATION}, no password\n"
            f"  Make changes   {mysql.program('mysql')} -S {mysql.socket} -u root shop\n"
            f"  Watch them     MILLRACE_PASSWORD={PASSWORD} {MILLRACE} tail"
            f" mysql://{USER}@{mysql.address}\n"
            f"  Configuration  {server.conf}",
            flush=True,
        )
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="stay up and print how to connect")
    parser.add_argument(
        "--source",
        choices=SOURCES,
        default="conda",
        help=argparse.SUPPRESS,  # scripts/demo passes the one that it has found.
    )
    arguments = parser.parse_args()
    with SOURCES[arguments.source]() as mysql, Server() as server:
        mysql.sql("CREATE DATABASE shop; USE shop")
        client = server.configure(mysql).start().subscribe()
        source = f"{mysql.product} {mysql.version}"
        print(f"Millrace on port {server.port} follows {source} on port {mysql.port}.")
        print("Below each statement is what a Canal client receives.")
        for statement in STATEMENTS:
            print(f"\nmysql> {statement};")
            mysql.sql(statement)
            for entry in client.read_until(lambda entry: bool(entry.table)):
                _show(entry)
        if arguments.keep:
            _stay_up(mysql, server)
        server.stop()


if __name__ == "__main__":
    main()
