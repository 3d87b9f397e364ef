"""A machine that freezes or loses power closes no connection, so MySQL keeps its locks.

Whoever goes on in its place must not wait for them.
"""

import socket

import pytest

from harness.admin import copy_keys, write_secret
from harness.client import rows
from harness.mysql import DEFAULT_VERSION, PASSWORD
from harness.outputs import named
from harness.process import wait_until
from harness.tsdb import Tsdb

PLAIN = "?ssl-mode=DISABLED"
ALTER = "ALTER TABLE t ADD w INT"


def silence_when_shut(proxy):
    """The server never gets the request in front of the valve, nor the close of any link."""
    wait_until(lambda: proxy.valve.is_shut, "the request to be on its way")
    proxy.silence()
    proxy.valve.open()


@pytest.fixture
def target(request, new_target):
    version = getattr(request, "param", DEFAULT_VERSION)
    return (
        request.getfixturevalue("shared_mariadb") if version == "MariaDB" else new_target(version)
    )


@pytest.fixture
def link(target, new_proxy):
    return new_proxy(target.port)


def test_in_a_write_of_the_history(mysql, server, new_proxy):
    tsdb, proxy = Tsdb(mysql), new_proxy(mysql.port)
    client = server.configure(mysql, tsdb.settings(proxy.address)).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    proxy.valve.shut_at(b"INSERT INTO millrace_history_versions")
    mysql.sql("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 'b', 3)")
    silence_when_shut(proxy)
    server.kill()
    assert rows(server.start().subscribe().read_to_id(2))[-1] == {"id": "2", "v": "b", "w": "3"}


@pytest.mark.parametrize(
    ("target", "change", "request_bytes"),
    [
        *(
            pytest.param(version, "INSERT INTO t VALUES (1, 'a')", b"COMMIT\n", id=version)
            for version in ("5.7.20", "9.6.0", "MariaDB")
        ),
        pytest.param(
            DEFAULT_VERSION, "INSERT INTO m VALUES (1), (1)", b"RELEASE_LOCK", id="MyISAM"
        ),
        pytest.param(DEFAULT_VERSION, ALTER, b"\x03ALTER TABLE", id="before DDL"),
        pytest.param(DEFAULT_VERSION, ALTER, b"'done'", id="after DDL"),
    ],
    indirect=["target"],
)
def test_in_a_write_of_apply(source, follow, link, change, request_bytes):
    mysql = source("5.7.20")  # Each target has its collation.
    applier = follow(mysql, address=link.address + PLAIN)
    mysql.sql("CREATE TABLE m (n INT) ENGINE = MyISAM")
    applier.catch_up(mysql)
    link.valve.shut_at(request_bytes)
    mysql.sql(change)
    silence_when_shut(link)
    applier.kill()
    applier.start().require_equal(mysql, mysql.database)
    assert "abandoned" in applier.process.log


def test_at_the_start_of_apply(mysql, follow, link):
    applier = follow(mysql, address=link.address + PLAIN)
    applier.stop()
    link.valve.shut_at(b"INSERT IGNORE INTO millrace_apply.epochs")
    applier.launch()
    silence_when_shut(link)
    applier.kill()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    applier.start().require_equal(mysql, mysql.database)


def test_apply_ends_its_own_lost_session(mysql, target, follow, link):
    applier = follow(mysql, address=link.address + PLAIN)
    link.valve.shut_at(b"COMMIT\n")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    wait_until(lambda: link.valve.is_shut, "the commit to be on its way")
    busy = "SELECT 1 FROM information_schema.processlist WHERE user = 'copy' AND time < 3"
    wait_until(lambda: not target.sql(busy), "the sessions to fall silent")
    lost = list(link.links)
    silence_when_shut(link)
    for each in lost:
        each.client.shutdown(socket.SHUT_RDWR)
    applier.require_equal(mysql, mysql.database)
    assert "abandoned" in applier.log


def test_a_run_that_comes_back_repeats_no_row(mysql, server, target, follow, new_applier, link):
    first = follow(mysql, "--workers=1", address=link.address + PLAIN)
    mysql.sql("CREATE TABLE m (n INT) ENGINE = MyISAM; INSERT INTO t VALUES (1, 'a')")
    first.catch_up(mysql)
    # Its transaction is then open, and it is making the connection that writes `m`.
    link.valve.shut_at(b"SET foreign_key_checks = 0")
    mysql.sql("INSERT INTO m VALUES (1)")
    wait_until(lambda: link.valve.is_shut, "the connection to be made")
    second = new_applier(server, target, "--allow-empty-target").start()
    second.require_equal(mysql, mysql.database)
    assert "abandoned" in second.log
    link.valve.open()
    assert "has taken over" in first.wait_for_failure()
    second.require_equal(mysql, mysql.database)


def test_a_copy_fails_over_from_a_frozen_leader(mysql, target, cluster, link):
    keys = copy_keys(target)
    keys["url"] = keys["url"].replace(target.address, link.address + PLAIN)
    instance = {"filter.regex": rf"{mysql.database}\..*"} | named({"copy": keys})
    first, second = (
        cluster.configure({"millrace.zookeeper.session.timeout": 2000}) for _ in range(2)
    )
    for node in (first, second):
        write_secret(node, "db", PASSWORD)
        node.configure(mysql, instance | cluster.tsdb.settings())
    mysql.sql("CREATE TABLE keyless (n INT); CREATE TABLE m (n INT) ENGINE = MyISAM")
    first.start()
    second.launch().wait_for_log("stands by")
    first.wait_for_log("the snapshot is complete")

    def write(number):
        mysql.sql(f"INSERT INTO m VALUES ({number}); INSERT INTO keyless VALUES ({number})")

    def copied():
        return [
            target.sql(f"SELECT n FROM {mysql.database}.{t} ORDER BY n") for t in ("m", "keyless")
        ]

    # Its transaction is then open, and the connection that will write `m` is still to be made.
    link.valve.shut_at(b"BEGIN; INSERT INTO millrace_apply.applied")
    write(1)
    wait_until(lambda: link.valve.is_shut, "the row to be on its way")
    first.process.freeze()
    link.valve.open()
    write(2)
    wait_until(lambda: copied() == [[(1,), (2,)]] * 2, "the successor to copy both rows")
    first.process.thaw()
    first.wait_for_log("has lost the lead")
    first.stop()
    write(3)
    wait_until(lambda: copied()[1][-1] == (3,), "the last row")
    assert copied() == [[(1,), (2,), (3,)]] * 2
