"""How soon a client has a commit, and its first entry after a start."""

import time
from statistics import median, quantiles

from bench.readers import dump_command, read_with_millrace
from bench.report import Target, at_most, spread, table, under
from bench.rig import Rig
from bench.workloads import create_tables, orders
from harness.mysql import MySql
from harness.paths import BUILD
from harness.process import Process, wait_until

RATE = 1000
WARM_UP = 200  # Commits whose delays are not counted.


def _commit_steadily(mysql: MySql, commits: int) -> float:
    """Returns the commits a second that were reached."""
    began = time.monotonic()
    for number in range(commits):
        time.sleep(max(began + number / RATE - time.monotonic(), 0))
        mysql.sql(f"INSERT INTO bench.beats VALUES ({time.time_ns() // 1000})")
    return commits / (time.monotonic() - began)


def _percentiles(reader: Process, commits: int) -> tuple[float, float]:
    """The 50th and the 99th, in milliseconds."""
    if reader.wait() != 0 or len(delays := reader.output.split()) != commits:
        raise ChildProcessError(f"{reader.name} did not get each commit once:\n{reader.log}")
    cuts = quantiles((float(delay) * 1000 for delay in delays[WARM_UP:]), n=100, method="inclusive")
    return cuts[49], cuts[98]


def _listen(rig: Rig, commits: int) -> tuple[float, ...]:
    """The rate, Millrace's percentiles and the bare dump's, all of the same commits."""
    mysql = rig.source
    mysql.end_dumps()
    with rig.cluster({"filter.regex": r"bench\.beats"}) as (_, server):
        server.start()
        ours = Process([BUILD / "bench_drain", str(server.port), str(commits), "latency"])
        bare = Process([*dump_command(mysql, *mysql.position()[:2], commits), "latency"])
        wait_until(lambda: len(mysql.dump_threads()) >= 2, "both dumps")
        rate = _commit_steadily(mysql, commits)
        return rate, *_percentiles(ours, commits), *_percentiles(bare, commits)


def measure_commits(rig: Rig, seconds: int, repetitions: int) -> list[Target]:
    create_tables(rig.source)
    rig.source.sql("CREATE TABLE beats (id BIGINT PRIMARY KEY)")
    runs = [_listen(rig, WARM_UP + seconds * RATE) for _ in range(repetitions)]
    rate, p50, p99, bare_p50, bare_p99 = zip(*runs, strict=True)
    table(
        f"From sending an INSERT to the client, at {spread(rate)} commits a second",
        ("Reader", "p50 ms", "p99 ms"),
        [
            ("Millrace, eager get", spread(p50, 2), spread(p99, 2)),
            ("bare dump", spread(bare_p50, 2), spread(bare_p99, 2)),
        ],
    )
    return [at_most("Commit to client: p99 ms", median(p99), median(bare_p99) + 1)]


def measure_start(rig: Rig, repetitions: int) -> list[Target]:
    backlog = orders(rig.source, 1, 1)
    costs = [read_with_millrace(rig, backlog) for _ in range(repetitions)]
    times = [(cost.start_seconds + cost.seconds) * 1000 for cost in costs]
    table("First start of a new cluster", ("To", "ms"), [("first entry", spread(times))])
    return [under("Start to first entry: ms", median(times), 200)]
