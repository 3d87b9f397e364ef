"""Publishes backlogs to Kafka, beside kcat sending the same records."""

import itertools
import json
import statistics
import time
from pathlib import Path

from bench.backlogs import TIME_LIMIT, Backlog, create_tables, write_backlog
from harness.kafka import Kafka
from harness.mysql import MySql
from harness.process import Process, run, scratch_folder
from harness.server import Server

_topic_numbers = itertools.count(1)


def _new_topic(kafka: Kafka) -> str:
    topic = f"bench{next(_topic_numbers)}"
    kafka.create_topic(topic)
    return topic


def _publish(mysql: MySql, kafka: Kafka, file: str, topic: str) -> float:
    """From the start of the process until the stored cursor is at the end."""
    keys = {**kafka.settings(), "canal.mq.topic": topic, "canal.file.flush.period": 10}
    end = mysql.position()
    with Server(keys) as server:
        server.configure(mysql, {"master.journal.name": file, "master.position": 4})
        began = time.monotonic()
        server.start().wait_for_cursor(end)
        return time.monotonic() - began


def _fetch(kafka: Kafka, topic: str, records: Path, rows: int) -> None:
    """Checks that each row is there once, in order."""
    Process(["kcat", "-Cqe", "-b", kafka.address, "-t", topic], stdout=records).wait(TIME_LIMIT)
    with records.open() as lines:
        found = [int(row["id"]) for line in lines for row in json.loads(line)["data"]]
    if found != list(range(1, rows + 1)):
        raise RuntimeError(f"{topic} does not hold the rows 1 to {rows}")


def _send_with_kcat(kafka: Kafka, records: Path) -> float:
    alike = ["-H", "millrace.term=0", "-X", "enable.idempotence=true"]
    command = ["kcat", "-P", "-b", kafka.address, "-t", _new_topic(kafka), "-p", "0", *alike]
    began = time.monotonic()
    run([*command, "-l", records], timeout=TIME_LIMIT)
    return time.monotonic() - began


def measure(mysql: MySql, rows: int, repetitions: int) -> None:
    create_tables(mysql)
    records = scratch_folder("kafka") / "records"
    print(f"\nTo Kafka{'':14}{'millrace rows/s':>17}{'kcat rows/s':>13}{'ratio':>7}")
    with Kafka(fast=True) as kafka:
        for backlog in (
            Backlog("Bulk rows", rows, min(1000, rows)),
            Backlog("Small transactions", max(rows * 3 // 10, 1), 1),
        ):
            file = write_backlog(mysql, backlog)
            turns = []
            for _ in range(repetitions + 1):
                topic = _new_topic(kafka)
                seconds = _publish(mysql, kafka, file, topic)
                _fetch(kafka, topic, records, backlog.rows)
                turns.append((seconds, _send_with_kcat(kafka, records)))
            # The first turn warms the broker up.
            ours, theirs = (
                backlog.rows / statistics.median(each) for each in zip(*turns[1:], strict=True)
            )
            print(
                f"  {backlog.name:20}{ours:17,.0f}{theirs:13,.0f}{ours / theirs:7.2f}", flush=True
            )
