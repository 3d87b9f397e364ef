"""Runs one of the two consumers as a process."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from drill.journal import Journal
from harness.paths import CACHE, ROOT
from harness.process import Process, scratch_folder

JAVA_RETRY_MS = 100
JAVA = f"Canal's ClusterCanalConnector, retrying after {JAVA_RETRY_MS} ms (its default is 5000)"
PYTHON = "a Python client that watches the running node"


class Consumer:
    def __init__(self, kind: str, zookeeper: str, destinations: Sequence[str], *options: str):
        command: list[str | Path]
        if kind == JAVA:
            (destination,) = destinations
            command = [
                *("java", "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
                *("-cp", CACHE / "clients/java/*"),
                ROOT / "tests/clients/java/ClusterConsumer.java",
                *(zookeeper, destination, str(JAVA_RETRY_MS)),
            ]
        else:
            command = [sys.executable, "-m", "drill.follower", zookeeper, *destinations]
        path = scratch_folder("consumer") / "journal"
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
        self.process = Process([*command, *options], environment, stdout=path)
        self.journal = Journal(path)
