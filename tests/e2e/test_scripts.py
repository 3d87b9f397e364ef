"""The demo and the benchmark work, runs share no port, and a killed run leaves nothing behind."""

import os
import re
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.readers import drain
from bench.tally import Tally
from harness.client import Client, ids
from harness.paths import BUILD, ROOT
from harness.process import Process, free_port, run, wait_until

ENV = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
DEMO = [sys.executable, "-m", "harness.demo"]


def children(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [child for task in tasks for child in (task / "children").read_text().split()]


def is_alive(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_no_port_is_given_twice_within_a_suite_or_between_two():
    count = 500  # Unclaimed, so many would almost surely collide.
    ours = [free_port() for _ in range(count)]
    pick = f"from harness.process import free_port; print(*(free_port() for _ in range({count})))"
    theirs = map(int, run([sys.executable, "-c", pick], env=ENV).stdout.split())
    assert len({*ours, *theirs}) == 2 * count


def test_the_demo_shows_rows_before_and_after_an_alter():
    output = run(DEMO, env=ENV).stdout
    assert "id=1 item=kettle price=24.50  ->  id=1 item=kettle price=21.90" in output
    assert "id=3 item=cup quantity=6 price=3.20" in output


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_a_kept_demo_serves_until_it_is_ended_and_leaves_nothing(ending, code):
    demo = Process([*DEMO, "--keep"], ENV)
    conf = Path(demo.wait_for(lambda: re.search(r"Configuration +(.*)\n", demo.output), "it")[1])
    port = int(re.search(r"Canal clients +127\.0\.0\.1:(\d+)", demo.output)[1])
    client = Client(port, "example")
    client.login()
    client.subscribe()
    mysql = re.search(r"Make changes +(.*)", demo.output)[1].split()
    run(mysql, stdin="INSERT INTO orders (id) VALUES (4)")
    assert ids(client.read_to_id(4)) == [4]
    client.close()

    servers = children(demo.pid)
    assert len(servers) >= 2
    assert demo.stop(ending) == code
    wait_until(lambda: not any(map(is_alive, servers)), "the servers to end")
    wait_until(lambda: not conf.parents[1].exists(), "the folders to go")


def test_the_benchmark_compares_the_readers_and_judges_the_targets(tmp_path):
    chart = tmp_path / "chart.svg"
    workloads = ["bulk", "documents", "filtered"]
    sections = ["--only", "backlogs", "latency", "start", "--workloads", *workloads]
    sizes = ["--rows=2000", "--seconds=1", "--repetitions=1", "--no-debezium", f"--chart={chart}"]
    output = run([sys.executable, "-m", "bench", *sections, *sizes], env=ENV).stdout
    readers = re.findall(r"^\| ([^|]+) \|(?: [\d,.]+ \(\S+\) \|){3}$", output, re.MULTILINE)
    assert readers == ["Millrace", "mysqlbinlog -v", "bare dump"] * 3
    judged = re.findall(r"^\| ([^:|]+):.* \| (?:met|missed) \|$", output, re.MULTILINE)
    assert set(judged) == {*workloads, "Commit to client", "Start to first entry"}
    assert len(ElementTree.parse(chart).findall("{*}rect")) == len(readers)


def test_the_benchmarks_tally_notices_rows_out_of_order(mysql, server):
    mysql.sql("CREATE TABLE swapped (id INT PRIMARY KEY, v INT)")
    server.configure(mysql).start()
    mysql.sql("INSERT INTO swapped VALUES (2, 0), (1, 0)")
    expected = Tally()
    for key in (1, 2):
        expected.add("INSERT", key, 2)
    with pytest.raises(RuntimeError, match=r"delivered Tally\(inserts=2, .*columns=4"):
        drain(server.port, expected)


def test_the_benchmark_prints_each_store_for_few_tables_and_for_many():
    command = [sys.executable, "-m", "bench", "--only=tables", "--tables=20", "--repetitions=1"]
    lines = re.findall(r"^ +([\d,]+) (\w+)(?: +-?[\d.]+){4}$", run(command, env=ENV).stdout, re.M)
    assert lines == [("1", "embedded"), ("1", "MySQL"), ("20", "embedded"), ("20", "MySQL")]


def test_the_benchmarks_client_notices_a_missing_row(mysql, server):
    others = ", ".join(f"c{number} INT" for number in range(8))
    mysql.sql(f"CREATE TABLE orders (id INT, sku TEXT, {others})")
    server.configure(mysql).start()
    mysql.sql("INSERT INTO orders (id, sku) VALUES (1, 'sku-1'), (3, 'sku-3')")
    result = run([BUILD / "bench_drain", str(server.port), "2"], check=False)
    assert result.returncode == 1
    assert "a row is missing" in result.stderr
