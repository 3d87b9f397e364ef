"""Publishes backlogs to Kafka, beside kcat sending the same records."""

import itertools
import json
import os
import time
from datetime import datetime
from pathlib import Path
from statistics import median

from bench.readers import Cost
from bench.report import MIB, spread, table
from bench.rig import Rig, cpu_seconds
from bench.tally import TIME_LIMIT, Tally
from bench.workloads import WORKLOADS, Backlog
from harness.kafka import Kafka
from harness.process import Process, run, scratch_folder

PUBLISHED = ("sysbench", "bulk", "small")

_topic_numbers = itertools.count(1)


def _new_topic(kafka: Kafka) -> str:
    topic = f"bench{next(_topic_numbers)}"
    kafka.create_topic(topic)
    return topic


def _publish(rig: Rig, kafka: Kafka, backlog: Backlog, topic: str) -> Cost:
    """To the last stored cursor. It waits for no client, so its log says when the start ended."""
    keys = {**kafka.settings(), "canal.mq.topic": topic, "canal.zookeeper.flush.period": 50}
    with rig.cluster(backlog.start(), keys) as (nodes, server):
        launched = time.time()
        logged = server.launch().wait_for_log(r"(\S+ \S+) info \S+ started; ")
        began = datetime.fromisoformat(logged[1]).timestamp()
        nodes.wait_for_cursor(backlog.end)
        seconds, node = time.time() - began, server.process
        return Cost(seconds, cpu_seconds(node.pid), node.peak_memory(), began - launched)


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
    alike = ["-H", "millrace.term=0", "-X", "enable.idempotence=true"]
    command = ["kcat", "-P", "-b", kafka.address, "-t", _new_topic(kafka), "-p", "0", *alike]
    began = time.monotonic()
    run([*command, "-l", records], timeout=TIME_LIMIT)
    return time.monotonic() - began


def _compare(rig: Rig, kafka: Kafka, workload: str, rows: int, repetitions: int) -> list[str]:
    backlog = WORKLOADS[workload](rig.source, rows)
    records = scratch_folder("kafka") / "records"
    ours, theirs = [], []
    for _ in range(repetitions + 1):
        topic = _new_topic(kafka)
        os.sync()  # Neither pays for writing out the other's records.
        ours.append(_publish(rig, kafka, backlog, topic))
        _fetch(kafka, topic, records, backlog.expected)
        os.sync()
        theirs.append(_send_with_kcat(kafka, records))
    records.unlink()
    del ours[0], theirs[0]  # The first turn warms the broker up.
    return [
        f"{workload}, {backlog.rows:,} rows",
        spread(backlog.rows / cost.seconds for cost in ours),
        spread(backlog.rows / seconds for seconds in theirs),
        f"{median(theirs) / median(cost.seconds for cost in ours):.2f}",
        f"{median(theirs) / median(cost.start_seconds + cost.seconds for cost in ours):.2f}",
        spread((cost.cpu_seconds * 1e6 / backlog.rows for cost in ours), 2),
        spread(cost.peak_bytes / MIB for cost in ours),
    ]


def measure(rig: Rig, workloads: list[str], rows: int, repetitions: int) -> None:
    head = ("Workload", "Millrace rows/s", "kcat rows/s", "Ratio", "With the start")
    with Kafka(fast=True) as kafka:
        lines = (
            _compare(rig, kafka, name, rows, repetitions) for name in workloads if name in PUBLISHED
        )
        table("To Kafka, fenced", (*head, "CPU s per million rows", "Peak MiB"), lines)
