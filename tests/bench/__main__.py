"""Measures Millrace beside MySQL's own tools, and prints the median of each figure."""

import argparse
import os

from bench import apply, backlogs, client, kafka, snapshot, tables
from harness.mysql import MySql


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "--only", choices=["backlogs", "tables", "kafka", "snapshot", "client", "apply"]
    )
    parser.add_argument(
        "--rows",
        type=positive,
        default=1_000_000,
        help="in each backlog; small transactions have 3 in 10, a snapshot 5 times as many"
        " (default: %(default)s)",
    )
    parser.add_argument("--tables", type=positive, default=20_000, help="(default: %(default)s)")
    parser.add_argument(
        "--transactions", type=positive, default=30_000, help="to apply (default: %(default)s)"
    )
    parser.add_argument("--repetitions", type=positive, default=5, help="(default: %(default)s)")
    arguments = parser.parse_args()
    with MySql() as mysql:
        mysql.sql("SET GLOBAL innodb_redo_log_capacity = 1 << 29")
        print(
            f"MySQL {mysql.version} over loopback, {len(os.sched_getaffinity(0))} cores for all,"
            f" load {os.getloadavg()[0]:.1f}, medians of {arguments.repetitions}"
        )
        if arguments.only in (None, "backlogs"):
            backlogs.measure(mysql, arguments.rows, arguments.repetitions)
        if arguments.only in (None, "tables"):
            tables.measure(mysql, arguments.tables, arguments.repetitions)
        if arguments.only in (None, "kafka"):
            kafka.measure(mysql, arguments.rows, arguments.repetitions)
        if arguments.only in (None, "snapshot"):
            snapshot.measure(mysql, 5 * arguments.rows, arguments.repetitions)
        if arguments.only in (None, "client"):
            client.measure(mysql, arguments.repetitions)
        if arguments.only in (None, "apply"):
            apply.measure(mysql, arguments.transactions, arguments.repetitions)


main()
