"""The readers of a backlog. Each fails unless it has delivered what was written."""

import contextlib
import os
import re
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from bench.rig import Rig, cpu_seconds
from bench.tally import TIME_LIMIT, Tally, mysqlbinlog
from bench.workloads import Backlog
from harness.broker import class_path
from harness.mysql import PASSWORD, USER, MySql
from harness.paths import BUILD, MILLRACE, ROOT
from harness.process import Command, Process, free_port, run, scratch_folder, wait_until
from harness.server import environment

DEBEZIUM_JVM = ("-Xmx1g", "-XX:+UseParallelGC")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    start_seconds: float = 0  # Millrace's alone, and not part of `seconds`.


def drain(port: int, expected: Tally) -> None:
    command: Command = [BUILD / "bench_drain", str(port), str(expected.rows), "tally"]
    numbers = run(command, timeout=TIME_LIMIT).stdout.split()
    expected.check("Millrace", Tally(*map(int, numbers)))


def read_with_millrace(rig: Rig, backlog: Backlog) -> Cost:
    """Timed from its log of the start, before which it decodes no row for a client."""
    port = free_port()
    with rig.cluster(backlog.start(), {"canal.port": port}) as (_, server):
        launched = time.monotonic()
        node = Process([MILLRACE, "serve", "--conf", server.conf], environment())
        try:
            while True:  # Server.start looks too seldom. What precedes the last miss is untimed.
                began, cpu = time.monotonic(), cpu_seconds(node.pid)
                time.sleep(0.001)
                if "] started; " in node.log:
                    break
                if not node.running or began - launched > TIME_LIMIT:
                    raise ChildProcessError(f"millrace did not start:\n{node.log}")
            drain(port, backlog.expected)
            seconds, cpu = time.monotonic() - began, cpu_seconds(node.pid) - cpu
            return Cost(seconds, cpu, node.peak_memory(), began - launched)
        finally:
            node.kill()


def peak_with_a_full_buffer(rig: Rig, backlog: Backlog) -> int:
    """The client begins late. Else the peak would tell how well it happened to keep up."""
    port = free_port()
    with rig.cluster(backlog.start(), {"canal.metrics.pull.port": port}) as (_, server):

        def is_full() -> bool:
            with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                use = re.search(rb"^millrace_buffer_use_ratio\S* (\S+)", page.read(), re.MULTILINE)
            return use is not None and float(use[1]) > 0.9

        early = server.start().subscribe()
        wait_until(is_full, "a full buffer")
        early.close()
        drain(server.port, backlog.expected)
        return server.process.peak_memory()


def _run_for_peak(command: Command) -> tuple[str, int]:
    # A child of this process would inherit its peak memory; one of time(1) does not.
    result = run(["time", "--format=%M", *command], timeout=TIME_LIMIT)
    return result.stdout, int(result.stderr.split()[-1]) * 1024


def dump_command(mysql: MySql, file: str, offset: int, transactions: int) -> Command:
    login = (str(mysql.port), USER, PASSWORD)
    return [BUILD / "bench_dump", *login, file, str(offset), str(transactions)]


def read_bare(mysql: MySql, backlog: Backlog) -> Cost:
    output, peak = _run_for_peak(dump_command(mysql, backlog.file, 4, backlog.transactions))
    seconds, cpu, end = output.split()
    if int(end) != backlog.end.offset:
        raise RuntimeError(f"the bare dump ended at {end}, not at {backlog.end.offset}")
    return Cost(float(seconds), float(cpu), peak)


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def read_with_mysqlbinlog(mysql: MySql, backlog: Backlog) -> Cost:
    """Discards its text, so that no disk slows it. The caller checks an untimed run."""
    began, cpu = time.monotonic(), _cpu_of_ended_children()
    _, peak = _run_for_peak(mysqlbinlog(mysql, backlog.file, Path(os.devnull)))
    return Cost(time.monotonic() - began, _cpu_of_ended_children() - cpu, peak)


@contextlib.contextmanager
def warm_debezium(mysql: MySql, backlog: Backlog) -> Iterator[Callable[[], Cost]]:
    """One JVM that has read the backlog once. Each call reads it again, with a new engine."""
    folder = scratch_folder("debezium")
    os.mkfifo(folder / "turns")
    launcher = ROOT / "tests" / "peers" / "debezium" / "DrainWithDebezium.java"
    run(["javac", "-proc:none", "-cp", class_path("debezium"), "-d", folder, launcher])
    java = Process(
        [
            *("java", *DEBEZIUM_JVM, "-cp", f"{folder}:{class_path('debezium')}", launcher.stem),
            *(folder, str(mysql.port), USER, PASSWORD),
            *(backlog.file, backlog.tables, str(backlog.expected.rows)),
        ]
    )

    def read() -> Cost:
        seen = len(java.output)
        turns.write(b"\n")
        wait_until(lambda: "\n" in java.output[seen:] or not java.running, "Debezium", TIME_LIMIT)
        if not java.running:
            raise ChildProcessError(f"Debezium has failed:\n{java.log}")
        seconds, cpu, *numbers = java.output[seen:].split()
        backlog.expected.check("Debezium", Tally(*map(int, numbers)))
        return Cost(float(seconds), float(cpu), java.peak_memory())

    with (folder / "turns").open("r+b", buffering=0) as turns:
        try:
            read()
            yield read
        finally:
            java.kill()
