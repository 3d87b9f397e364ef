"""Drains each workload with each reader."""

import contextlib
from collections.abc import Callable, Iterator
from statistics import median

from bench import readers
from bench.readers import Cost
from bench.report import MIB, Target, at_least, at_most, spread, table, under
from bench.rig import Rig
from bench.tally import tally_binlog
from bench.workloads import WORKLOADS, Backlog

OURS, LIMIT = "Millrace", "bare dump"
RATE_TARGETS = ("bulk", "small")
Costs = dict[str, list[Cost]]


def _take_turns(rig: Rig, backlog: Backlog, repetitions: int, debezium: bool) -> Costs:
    mysql = rig.source
    backlog.expected.check("mysqlbinlog", tally_binlog(mysql, backlog.file, backlog.tables))
    with contextlib.ExitStack() as stack:
        turn: dict[str, Callable[[], Cost]] = {
            OURS: lambda: readers.read_with_millrace(rig, backlog)
        }
        if debezium:
            turn["Debezium"] = stack.enter_context(readers.warm_debezium(mysql, backlog))
        turn["mysqlbinlog -v"] = lambda: readers.read_with_mysqlbinlog(mysql, backlog)
        turn[LIMIT] = lambda: readers.read_bare(mysql, backlog)
        turns = [{name: read() for name, read in turn.items()} for _ in range(repetitions)]
    return {name: [each[name] for each in turns] for name in turn}


def _print(workload: str, backlog: Backlog, costs: Costs) -> None:
    table(
        f"{workload}: {backlog.rows:,} rows in {backlog.transactions:,} transactions,"
        f" {backlog.size / MIB:.0f} MiB of binlog",
        ("Reader", "Rows/s", "CPU s per million rows", "Peak MiB"),
        (
            (
                name,
                spread(backlog.rows / cost.seconds for cost in runs),
                spread((cost.cpu_seconds * 1e6 / backlog.rows for cost in runs), 2),
                spread(cost.peak_bytes / MIB for cost in runs),
            )
            for name, runs in costs.items()
        ),
    )
    start = spread((cost.start_seconds for cost in costs[OURS]), 2)
    print(f"\nBefore that, Millrace took {start} s to start.")


def _targets(workload: str, rows: int, rates: dict[str, float], costs: Costs) -> Iterator[Target]:
    cpu = {name: median(c.cpu_seconds for c in runs) * 1e6 / rows for name, runs in costs.items()}
    for peer in (name for name in costs if name not in (OURS, LIMIT)):
        if workload in RATE_TARGETS:
            bound = min(4 * rates[peer], 0.8 * rates[LIMIT])
            what = f"{workload}: rows/s, beside 4 times {peer} or 80% of the limit"
            yield at_least(what, rates[OURS], bound, 0)
        what = f"{workload}: CPU s per million rows, beside an eighth of {peer}"
        yield at_most(what, cpu[OURS], cpu[peer] / 8)
    yield under(f"{workload}: peak MiB", max(cost.peak_bytes for cost in costs[OURS]) / MIB, 64)


def measure(
    rig: Rig, workloads: list[str], rows: int, repetitions: int, debezium: bool
) -> tuple[list[Target], dict[str, dict[str, float]]]:
    """Also returns the median rates, by workload and reader."""
    if debezium:
        print(f"\nDebezium runs with `{' '.join(readers.DEBEZIUM_JVM)}`.")
    targets: list[Target] = []
    rates = {}
    for workload in workloads:
        backlog = WORKLOADS[workload](rig.source, rows)
        costs = _take_turns(rig, backlog, repetitions, debezium)
        _print(workload, backlog, costs)
        rates[workload] = {
            name: median(backlog.rows / cost.seconds for cost in runs)
            for name, runs in costs.items()
        }
        targets += _targets(workload, backlog.rows, rates[workload], costs)
    return targets, rates
