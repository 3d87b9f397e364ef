"""Measures Millrace beside Debezium and MySQL's own tools, and prints medians with their range."""

import argparse
import os
from pathlib import Path

from bench import (
    apply,
    backlogs,
    changes,
    client,
    idle,
    kafka,
    latency,
    report,
    scaling,
    snapshot,
    tables,
)
from bench.rig import Rig, open_rig
from bench.workloads import WORKLOADS
from harness.mysql import MySql

COMPARISON = ["backlogs", "kafka", "latency", "start", "idle", "scaling"]
OTHERS = ["tables", "snapshot", "client", "apply", "changes"]


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    sections = f"(default: {' '.join(COMPARISON)})"
    parser.add_argument(
        "--only", nargs="+", choices=COMPARISON + OTHERS, default=COMPARISON, help=sections
    )
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=list(WORKLOADS),
        default=list(WORKLOADS),
        help="for backlogs and kafka (default: all)",
    )
    parser.add_argument("--no-debezium", action="store_true", help="neither fetch nor run it")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="for an SVG of the drain rates")
    for option, default, meaning in (
        ("--repetitions", 5, "of each measurement"),
        ("--rows", 1_000_000, "of the bulk workload; the others and the snapshot scale with it"),
        ("--seconds", 5, "of each repetition of latency; idle takes six times as long"),
        ("--destinations", 500, "for the sections idle and changes"),
        ("--tables", 20_000, "for the section tables"),
        ("--transactions", 30_000, "for the section apply"),
    ):
        parser.add_argument(
            option, type=positive, default=default, help=f"{meaning} (default: {default})"
        )
    arguments = parser.parse_args()
    if arguments.chart and "backlogs" not in arguments.only:
        parser.error("--chart needs the section backlogs")
    if arguments.chart and not arguments.chart.parent.is_dir():
        parser.error(f"--chart: {arguments.chart.parent} is not a folder")
    if "kafka" in arguments.only and not set(arguments.workloads) & set(kafka.PUBLISHED):
        parser.error(f"the section kafka needs one of the workloads {', '.join(kafka.PUBLISHED)}")
    return arguments


def compare(rig: Rig, arguments: argparse.Namespace) -> None:
    only, rows, repetitions = arguments.only, arguments.rows, arguments.repetitions
    targets: list[report.Target] = []
    if "backlogs" in only:
        targets, rates = backlogs.measure(
            rig, arguments.workloads, rows, repetitions, not arguments.no_debezium
        )
        if arguments.chart:
            arguments.chart.write_text(report.chart(rates))
    if "kafka" in only:
        targets += kafka.measure(rig, arguments.workloads, rows, repetitions)
    if "latency" in only:
        targets += latency.measure_commits(rig, arguments.seconds, repetitions)
    if "start" in only:
        targets += latency.measure_start(rig, repetitions)
    if "idle" in only:
        targets += idle.measure(rig, arguments.destinations, arguments.seconds, repetitions)
    if "scaling" in only:
        targets += scaling.measure(rig, rows, repetitions)
    if "changes" in only:
        targets += changes.measure(rig, arguments.destinations, repetitions)
    if targets:
        report.print_targets(targets)


def main() -> None:
    arguments = parse_arguments()
    only, repetitions = arguments.only, arguments.repetitions
    with MySql() as mysql:
        mysql.sql("SET GLOBAL innodb_redo_log_capacity = 1 << 29")
        print(
            f"MySQL {mysql.version} over loopback, {len(os.sched_getaffinity(0))} cores for all,"
            f" load {os.getloadavg()[0]:.1f}, medians of {repetitions}"
        )
        if set(only) & {*COMPARISON, "changes"}:
            with open_rig(mysql) as rig:
                compare(rig, arguments)
        if "tables" in only:
            tables.measure(mysql, arguments.tables, repetitions)
        if "snapshot" in only:
            snapshot.measure(mysql, 5 * arguments.rows, repetitions)
        if "client" in only:
            client.measure(mysql, repetitions)
        if "apply" in only:
            apply.measure(mysql, arguments.transactions, repetitions)


main()
