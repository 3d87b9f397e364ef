"""What workers gain the client library, and how soon it finds a new leader."""

import re
import statistics
from datetime import UTC, datetime

from harness.consumer import Consumer
from harness.mysql import MySql
from harness.nodes import Nodes
from harness.server import Server
from harness.zookeeper import ZooKeeper

UNITS = 8000
WORKERS = 16


def drain(mysql: MySql, start: dict[str, object], order: str, workers: int) -> float:
    """Units a second, from the subscription to the last."""
    with Server().configure(mysql, start).start() as server:
        consumer = Consumer([server.address], order=order, workers=workers, wait_ms=1, units=UNITS)
        if consumer.wait() != 0 or sorted(consumer.ids) != list(range(UNITS)):
            raise ChildProcessError(f"not each row was handled once:\n{consumer.log}")
        return UNITS / float(consumer.wait_for_log(r"took (\S+) s")[1])


def measure_workers(mysql: MySql, repetitions: int) -> None:
    mysql.sql("CREATE DATABASE client; CREATE TABLE client.t (id INT PRIMARY KEY, v TEXT)")
    position = mysql.position()
    start = {"master.journal.name": position.file, "master.position": position.offset}
    for number in range(UNITS):
        mysql.sql("INSERT INTO client.t VALUES (%s, REPEAT('x', 100))", number)
    print(f"\nUnits a second, of {UNITS:,} one-row transactions, with 1 ms of waiting for each")
    print(f"  {'order':<12}{'1 worker':>10}{f'{WORKERS} workers':>12}{'times':>7}")
    for order in ("row", "transaction"):
        runs = [
            [drain(mysql, start, order, workers) for workers in (1, WORKERS)]
            for _ in range(repetitions)
        ]
        one, many = map(statistics.median, zip(*runs, strict=True))
        print(f"  {order:<12}{one:>10,.0f}{many:>12,.0f}{many / one:>7.1f}")


def reconnection_ms(consumer: Consumer, old: Server, new: Server, kill: bool) -> float:
    """From the new leader's log of its start to its first answer to the consumer's get."""
    seen = len(consumer.log)
    if kill:
        old.kill()
    else:
        old.succeed("switchover", "example")
    answered = int(consumer.wait_for_log(rf"(\d+) consuming from {new.address}\n", seen)[1])
    ready = re.findall(r"(\S+ \S+) \w+ \[example\] started; ", new.process.log)[-1]
    return answered - datetime.fromisoformat(ready).replace(tzinfo=UTC).timestamp() * 1000


def measure_reconnection(mysql: MySql, repetitions: int) -> None:
    print("\nMilliseconds from a new leader being ready to the consumer's first answer")
    print(f"  {'after':<12}{'median':>10}{'longest':>12}")
    with ZooKeeper() as ensemble, ensemble.client() as keeper:
        cluster = Nodes(ensemble.hosts, keeper, mysql, Server)
        keys = {"millrace.zookeeper.session.timeout": 3000}
        old, new = cluster.start_leader(keys), cluster.start_standby(keys)
        consumer = Consumer(zk=cluster.zk_servers)
        consumer.wait_for_log("consuming from")
        for name, kill in (("switchover", False), ("kill -9", True)):
            times = []
            for _ in range(repetitions):
                times.append(reconnection_ms(consumer, old, new, kill))
                old.kill()
                old.launch().wait_for_log("stands by")
                old, new = new, old
            print(f"  {name:<12}{statistics.median(times):>10.0f}{max(times):>12.0f}")
        consumer.kill()
        for server in cluster.servers:
            server.close()


def measure(mysql: MySql, repetitions: int) -> None:
    measure_workers(mysql, repetitions)
    measure_reconnection(mysql, repetitions)
