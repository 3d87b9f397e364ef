"""Publishes backlogs to Kafka, beside kcat sending the same records."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

from bench.readers import Cost
from bench.report import MIB, Target, at_least, spread, table
from bench.rig import Rig, cpu_seconds
from bench.tally import TIME_LIMIT, Tally
from bench.workloads import WORKLOADS, Backlog
from harness.kafka import Kafka
from harness.outputs import broker_output, named
from harness.process import Process, run, scratch_folder

PUBLISHED = ("sysbench", "bulk", "small")
WARM_UPS = 4  # Until its code is compiled, the broker is the limit, which flatters the ratio.
# As `millrace serve` sets it.
ALLOCATOR = (
    f"glibc.malloc.mxfast=0:glibc.malloc.mmap_threshold={2 * MIB}"
    f":glibc.malloc.trim_threshold={32 * MIB}"
)

_topic_numbers = itertools.count(1)


@contextlib.contextmanager
def _new_topic(kafka: Kafka) -> Iterator[str]:
    """Deleted afterwards, so that no turn pays for the records of another."""
    topic = f"bench{next(_topic_numbers)}"
    kafka.create_topic(topic)
    os.sync()
    yield topic
    kafka.delete_topic(topic)


def _publish(rig: Rig, kafka: Kafka, backlog: Backlog, records: Path, is_named: bool) -> Cost:
    """It waits for no client, so its log says when the start ended. Fills `records`."""
    with _new_topic(kafka) as topic:
        if is_named:  # On the same cursor, so that both are waited for in one way.
            keys = named({"events": broker_output(kafka, topic) | {"clientId": 1001}})
        else:
            keys = {**kafka.settings(), "canal.mq.topic": topic}
        with rig.cluster(backlog.start(), keys) as (nodes, server):
            launched = time.time()
            logged = server.launch().wait_for_log(r"(\S+ \S+) info \S+ started; ")
            began = datetime.fromisoformat(logged[1]).replace(tzinfo=UTC).timestamp()
            nodes.wait_for_cursor(backlog.end)
            cpu, peak = cpu_seconds(server.process.pid), server.process.peak_memory()
        _fetch(kafka, topic, records, backlog.expected)
        return Cost(kafka.last_written(topic) - began, cpu, peak, began - launched)


def _fetch(kafka: Kafka, topic: str, records: Path, expected: Tally) -> None:
    """Checks that each row is there once, in order."""
    Process(["kcat", "-Cqe", "-b", kafka.address, "-t", topic], stdout=records).wait(TIME_LIMIT)
    found = Tally()
    with records.open("rb") as lines:
        for message in map(json.loads, lines):
            for row in message["data"]:
                found.add(message["type"], int(row["id"]), len(row))
    expected.check("Kafka", found)


def _send_with_kcat(kafka: Kafka, records: Path) -> float:
    alike = ["-Hmillrace.term=0", "-Xenable.idempotence=true", "-Xsocket.nagle.disable=true"]
    tuned = {**os.environ, "GLIBC_TUNABLES": ALLOCATOR}
    with _new_topic(kafka) as topic:
        command = ["kcat", "-P", "-b", kafka.address, "-t", topic, "-p", "0", *alike]
        began = time.time()
        run([*command, "-l", records], env=tuned, timeout=TIME_LIMIT)
        return kafka.last_written(topic) - began


def _compare(
    rig: Rig, kafka: Kafka, workload: str, rows: int, repetitions: int
) -> tuple[list[str], Target]:
    backlog = WORKLOADS[workload](rig.source, rows)
    records = scratch_folder("kafka") / "records"
    ours, theirs, outputs = [], [], []
    for turn in range(WARM_UPS + repetitions):
        ours.append(_publish(rig, kafka, backlog, records, is_named=False))
        theirs.append(_send_with_kcat(kafka, records))
        if turn >= WARM_UPS:
            outputs.append(_publish(rig, kafka, backlog, records, is_named=True))
    records.unlink()
    del ours[:WARM_UPS], theirs[:WARM_UPS]
    ratio = median(theirs) / median(cost.seconds for cost in ours)
    line = [
        f"{workload}, {backlog.rows:,} rows",
        spread(backlog.rows / cost.seconds for cost in ours),
        spread(backlog.rows / seconds for seconds in theirs),
        f"{ratio:.2f}",
        f"{median(theirs) / median(cost.start_seconds + cost.seconds for cost in ours):.2f}",
        spread((cost.cpu_seconds * 1e6 / backlog.rows for cost in ours), 2),
        spread(cost.peak_bytes / MIB for cost in ours),
        spread(backlog.rows / cost.seconds for cost in outputs),
    ]
    return line, at_least(f"{workload} to Kafka: share of kcat's rate", ratio, 0.7)


def measure(rig: Rig, workloads: list[str], rows: int, repetitions: int) -> list[Target]:
    head = ("Workload", "Millrace rows/s", "kcat rows/s", "Ratio", "With the start")
    with Kafka(fast=True) as kafka:
        results = [
            _compare(rig, kafka, name, rows, repetitions) for name in workloads if name in PUBLISHED
        ]
    lines = (line for line, _ in results)
    costs = ("CPU s per million rows", "Peak MiB")
    table("To Kafka, fenced", (*head, *costs, "A named output's rows/s"), lines)
    return [target for _, target in results]
