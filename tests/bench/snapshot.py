"""Loads a table through the stream, beside mysqldump, while another table is written."""

import statistics
import threading
import time

from bench.tally import TIME_LIMIT
from bench.workloads import create_tables
from harness.mysql import PASSWORD, USER, MySql
from harness.paths import BUILD
from harness.process import run
from harness.server import Server


def _dump(mysql: MySql) -> float:
    account = [f"--port={mysql.port}", f"--user={USER}", f"--password={PASSWORD}"]
    plain = ["--host=127.0.0.1", "--ssl-mode=DISABLED", "--get-server-public-key"]
    options = ["--single-transaction", "--set-gtid-purged=OFF", "--no-tablespaces"]
    command = [mysql.program("mysqldump"), "--no-defaults", *account, *plain, *options]
    began = time.monotonic()
    run([*map(str, command), "--result-file=/dev/null", "bench", "orders"], timeout=TIME_LIMIT)
    return time.monotonic() - began


def _beat(mysql: MySql, stop: threading.Event) -> None:
    with mysql.connect() as connection, connection.cursor() as cursor:
        while not stop.wait(0.02):
            cursor.execute("INSERT INTO bench.beats VALUES (%s)", time.time_ns() // 1000)


def _load(mysql: MySql, rows: int) -> tuple[float, float, float]:
    """Returns the seconds, the peak MiB, and the longest delay of a live change."""
    mysql.sql("TRUNCATE beats")
    keys = {"filter.regex": r"bench\.(orders|beats)", "millrace.instance.snapshot": "initial"}
    stop = threading.Event()
    writer = threading.Thread(target=_beat, args=(mysql, stop))
    with Server({"canal.file.flush.period": 1000}) as server:
        began = time.monotonic()
        server.configure(mysql, keys).start()
        writer.start()
        try:
            drain = run([BUILD / "bench_drain", str(server.port), str(rows)], timeout=TIME_LIMIT)
            seconds = time.monotonic() - began
        finally:
            stop.set()
            writer.join()
        return seconds, server.process.peak_memory() / 2**20, max(map(float, drain.stdout.split()))


def measure(mysql: MySql, rows: int, repetitions: int) -> None:
    create_tables(mysql)
    mysql.sql("CREATE TABLE beats (written BIGINT PRIMARY KEY)")
    print("\nSnapshot of rows   millrace s   mysqldump s   ratio   peak MiB   longest delay s")
    for count in (rows // 10, rows):
        mysql.sql("TRUNCATE orders; SET sql_log_bin = 0")
        mysql.sql("CALL fill(%s, 1000); SET sql_log_bin = 1", count)
        turns = [(*_load(mysql, count), _dump(mysql)) for _ in range(repetitions)]
        ours, peak, _, theirs = map(statistics.median, zip(*turns, strict=True))
        delay = max(turn[2] for turn in turns)
        print(
            f"{count:16,}{ours:13.2f}{theirs:14.2f}{ours / theirs:8.2f}{peak:11.0f}{delay:18.3f}",
            flush=True,
        )
