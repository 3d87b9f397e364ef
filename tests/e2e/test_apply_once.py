"""`millrace apply` applies each transaction once, whatever dies or changes."""

import contextlib
import threading

import pytest

from harness.mysql import execute
from harness.process import wait_until
from harness.replicas import failover

# Nothing but the records keeps a row of this table from coming twice.
KEYLESS = "CREATE TABLE k (n INT)"


@contextlib.contextmanager
def writing(mysql):
    """Writes transactions in the background. Most depend on an earlier one."""
    done = threading.Event()

    def write():
        with mysql.connect(database=mysql.database) as session:
            number = 0
            while not done.is_set():
                number += 1
                execute(
                    session,
                    f"INSERT INTO t VALUES ({number % 50}, '0') ON DUPLICATE KEY UPDATE v = v + 1;"
                    f"BEGIN; INSERT INTO k VALUES ({number}); INSERT INTO k VALUES (-{number});"
                    "COMMIT",
                )

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()


def wait_for_rows(applier, count=300):
    applier.process.wait_for(lambda: applier.metrics().get("rows_total", 0) > count, "rows")


def client_id_of(applier):
    return applier.wait_for_log(r"as client (\d+)")[1]


def set_cursor(server, applier, place):
    server.succeed("cursor", "set", place, "--client-id", client_id_of(applier), "--yes")


def test_kills_of_the_applier_the_server_and_the_target(either_mysql, server, target, follow):
    mysql = either_mysql
    applier = follow(mysql)
    mysql.sql(KEYLESS)
    with writing(mysql):
        for victim in (applier, applier, server, applier, target, applier):
            wait_for_rows(applier)
            victim.kill()
            if victim is server:  # It comes back on another port.
                applier.kill()
                server.start()
            elif victim is target:
                target.start()
                wait_for_rows(applier, applier.metrics()["rows_total"] + 300)
                continue
            # Both rows of a transaction, or neither.
            assert target.value(f"SELECT IFNULL(SUM(n), 0) FROM {mysql.database}.k") == 0
            applier.start()
    applier.require_equal(mysql, mysql.database)


def test_what_comes_again_is_passed_over(either_mysql, server, follow):
    mysql = either_mysql
    applier = follow(mysql)
    start = mysql.position()
    mysql.sql(f"{KEYLESS}; INSERT INTO k VALUES (1); INSERT INTO k VALUES (1)")
    applier.catch_up(mysql)
    applier.kill()
    server.stop()
    set_cursor(server, applier, f"{start.file}:{start.offset}")
    server.start()
    applier.start().require_equal(mysql, mysql.database)
    assert applier.metrics()["repeats_total"] == 4


def test_a_commit_whose_answer_is_lost(mysql, target, follow, new_proxy):
    proxy = new_proxy(target.port)
    applier = follow(mysql, address=proxy.address)
    mysql.sql(KEYLESS)
    applier.catch_up(mysql)
    wait_until(lambda: len(applier.ranges()) == 1, "compaction to rest")
    committing = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'COMMIT%'"
    with target.settings(binlog_group_commit_sync_delay=1_000_000):
        mysql.sql("INSERT INTO k VALUES (1)")
        wait_until(lambda: target.sql(committing), "the commit")
        proxy.cut()
    applier.require_equal(mysql, mysql.database)


def test_records_become_one_range_despite_filtered_transactions(either_mysql, follow):
    mysql = either_mysql
    mysql.sql("CREATE TABLE left_out (n INT)")
    applier = follow(mysql, "--filter", r".*\.t", "--group", "1")
    for number in range(100):
        mysql.sql(f"INSERT INTO t VALUES ({number}, ''); INSERT INTO left_out VALUES (1)")
    applier.catch_up(mysql)
    end = mysql.position()
    last = int(end.gtids.rpartition("-")[2]) if mysql.gtids else end.offset
    wait_until(lambda: [each[2] for each in applier.ranges()] == [last], "one range")
    assert applier.target.value("SELECT COUNT(*) FROM t") == 100


def test_a_slow_workers_transaction_is_not_covered_by_later_ones(mysql, target, follow):
    applier = follow(mysql)
    mysql.sql("INSERT INTO t VALUES (1, 'old')")
    applier.catch_up(mysql)
    with target.connect(database=mysql.database) as holder:
        execute(holder, "BEGIN; SELECT * FROM t WHERE id = 1 FOR UPDATE")
        mysql.sql("UPDATE t SET v = 'new'")
        applier.wait_for_metric("queued_transactions", 1)
        mysql.sql("INSERT INTO t VALUES (2, ''); INSERT INTO t VALUES (3, '')")
        wait_until(lambda: target.value("SELECT COUNT(*) FROM t") == 3, "the later rows")
        applier.kill()
    applier.start().require_equal(mysql, mysql.database)


def test_a_change_of_source_by_gtid(replica_set, server, follow):
    primary, standby = members = replica_set()
    applier = follow(primary.mysql, keys=failover(*members))
    start = primary.mysql.position().gtids
    primary.sql(f"{KEYLESS}; INSERT INTO k VALUES (1), (2)")
    applier.catch_up(primary.mysql)
    applier.kill()
    primary.sql("INSERT INTO k VALUES (3)")
    standby.catch_up(primary)
    server.stop()
    set_cursor(server, applier, start)  # As if no acknowledgement had been stored.
    primary.fail()
    standby.mysql.promote()
    standby.sql("INSERT INTO k VALUES (4)")
    server.start().wait_for_log("has switched to the source")
    applier.start().require_equal(standby.mysql, primary.mysql.database)
    assert applier.metrics()["repeats_total"] == 3


@pytest.mark.parametrize("before_the_start", [0, 3])
def test_a_reset_binlog_is_refused(source, server, target, follow, before_the_start):
    mysql = source("8.4.2", "--report-host=reset")
    mysql.end_dumps()
    mysql.reset_binlog()
    for number in range(before_the_start):
        mysql.sql(f"INSERT INTO t VALUES (-1 - {number}, '')")
    applier = follow(mysql)
    mysql.sql("INSERT INTO t VALUES (1, ''); INSERT INTO t VALUES (2, '')")
    applier.catch_up(mysql)
    applier.stop()
    server.stop()
    mysql.end_dumps()
    mysql.reset_binlog()
    set_cursor(server, applier, "now")
    mysql.next_second()
    for number in range(10, 20):
        mysql.sql(f"INSERT INTO t VALUES ({number}, '')")
    server.start()
    for _ in range(2):
        assert "binlog was reset" in applier.launch().wait_for_failure()
    assert target.sql("SELECT id FROM t") == [(1,), (2,)]


def test_a_second_applier_ends_the_first(mysql, server, target, follow, new_applier):
    first = follow(mysql)
    mysql.sql(KEYLESS)
    with writing(mysql):
        wait_for_rows(first)
        second = new_applier(server, target).launch()
        wait_until(lambda: not (first.process.running and second.process.running), "one to end")
        loser, winner = (second, first) if first.process.running else (first, second)
        assert "has taken over" in loser.wait_for_failure()
        wait_for_rows(winner)
    winner.require_equal(mysql, mysql.database)


def test_a_second_applier_ends_an_idle_one(mysql, server, target, follow, new_applier):
    first = follow(mysql)
    second = new_applier(server, target).start()
    # It would otherwise take batches that the second never sees.
    wait_until(lambda: not (first.process.running and second.process.running), "one to end")


def test_zookeeper_hands_over_appliers_and_leaders(mysql, cluster, target, new_applier):
    target.sql(f"CREATE DATABASE {mysql.database}; USE {mysql.database}")
    target.sql(mysql.sql("SHOW CREATE TABLE t")[0][1])
    leader = cluster.start_leader()
    cluster.start_standby()
    only_ours = ["--filter", rf"{mysql.database}\..*"]
    first = new_applier(cluster.zk_servers, target, *only_ours).start()
    second = new_applier(cluster.zk_servers, target, *only_ours).launch()
    mysql.sql(KEYLESS)
    with writing(mysql):
        wait_for_rows(first)
        leader.stop()
        first.wait_for_metric("connections_total", 2)
        second.wait_for_metric("rows_total", 0)
        first.stop()
        wait_for_rows(second)
    second.require_equal(mysql, mysql.database)


def test_a_large_transaction_that_is_killed_halfway(mysql, target, follow):
    applier = follow(mysql, keys={"memory.buffer.size": 1024})
    mysql.sql("CREATE TABLE k (n INT, pad TEXT)")
    applier.catch_up(mysql)
    with target.connect(database=mysql.database) as holder:
        execute(holder, "BEGIN; INSERT INTO t VALUES (1, 'in the way')")
        half = (
            "INSERT INTO k WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
            " WHERE i < 1000) SELECT i, REPEAT('x', 20000) FROM n"
        )
        mysql.sql(
            f"BEGIN; {half}; INSERT INTO t VALUES (1, ''); UPDATE t SET id = 2; {half}; COMMIT"
        )
        target.sql("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        wait_until(lambda: target.value("SELECT COUNT(*) FROM k") > 900, "the first half")
        target.sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        applier.kill()
    assert target.value("SELECT COUNT(*) FROM k") == 0
    applier.start().require_equal(mysql, mysql.database)
