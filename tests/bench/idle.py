"""What destinations cost while nothing is written."""

import time
from pathlib import Path
from statistics import median

from bench.report import Target, spread, table, under
from bench.rig import Rig, cpu_seconds
from bench.workloads import create_tables
from harness.client import ids
from harness.server import DESTINATION


def _watch(pid: int, seconds: int) -> tuple[float, float]:
    """The resident MiB, and the percentage of a core."""
    began, cpu = time.monotonic(), cpu_seconds(pid)
    time.sleep(seconds)
    share = (cpu_seconds(pid) - cpu) / (time.monotonic() - began)
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024, share * 100


def measure(rig: Rig, destinations: int, seconds: int, repetitions: int) -> list[Target]:
    """By default a repetition spans the periods of the heartbeats and of the balancer."""
    create_tables(rig.source)
    rig.source.sql("CREATE TABLE idle (id INT PRIMARY KEY)")
    for mysql in (rig.source, rig.store):
        mysql.sql("SET GLOBAL max_connections = %s", 4 * destinations + 150)
    names = [DESTINATION, *(f"idle{number}" for number in range(1, destinations))]
    keys = {"filter.regex": r"bench\.idle"}
    with rig.cluster(keys) as (nodes, server):
        for name in names[1:]:
            server.configure(rig.source, {**nodes.tsdb.settings(), **keys}, name)
        server.start()
        consumers = [server.subscribe(name=name) for name in names]
        rig.source.sql("INSERT INTO idle VALUES (1)")
        if any(ids(consumer.read_to_id(1)) != [1] for consumer in consumers):
            raise RuntimeError("a destination did not deliver its row")
        _watch(server.process.pid, 2)  # Meanwhile the cursors are stored.
        runs = [_watch(server.process.pid, 6 * seconds) for _ in range(repetitions)]
    memory, cpu = zip(*runs, strict=True)
    what = f"{destinations:,} idle destinations"
    table(what, ("Resident MiB", "% of a core"), [(spread(memory), spread(cpu, 2))])
    return [
        under(f"{what}: MiB", median(memory), 256),
        under(f"{what}: % of a core", median(cpu), 2, 2),
    ]
