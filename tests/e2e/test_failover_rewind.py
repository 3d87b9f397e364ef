"""Changing the source without GTIDs. Statements are dated, so that the window is exact."""

import time

import pytest

from harness.client import kinds, rows
from harness.replicas import SWAP, TABLE, failover, insert, written

OTHER_TABLE = "CREATE TABLE q (id INT PRIMARY KEY, b INT, a INT)"
RENAME = "RENAME TABLE p TO spare, q TO p, spare TO q"
# Like RENAME, it is undone if it is applied twice.
TRADE_NAMES = "ALTER TABLE p RENAME COLUMN a TO b, RENAME COLUMN b TO a"


@pytest.fixture
def members(replica_set):
    members = replica_set(gtids=False)
    members[0].sql(f"{TABLE}; {OTHER_TABLE}")
    return members


@pytest.fixture
def at():
    """Gives the statement that dates what follows, in seconds from a time in the future."""
    base = int(time.time()) + 10_000
    return lambda seconds: f"SET TIMESTAMP = {base + seconds}"


def start(server, primary, keys):
    return server.configure(primary.mysql, keys).start().subscribe()


def read_and_store(server, client, primary, row_id):
    client.read_to_id(row_id)
    server.wait_for_cursor(primary.mysql.position())


@pytest.mark.parametrize("how", ["standby", "same-address"])
def test_the_window_comes_again_with_the_names_of_its_time(members, server, at, how):
    primary, replica = members
    client = start(server, primary, failover(*members) | {"fallbackIntervalInSeconds": 100})
    primary.sql(
        f"{at(0)}; {insert(1)}; {TRADE_NAMES}; {at(99)}; {insert(2)};"
        f"{at(100)}; {insert(3)}; {TRADE_NAMES}; {insert(4)}; {RENAME}; {insert(5)};"
        f"{RENAME}; {RENAME}; {insert(6, 'q')}; {at(200)}; {SWAP}; {TRADE_NAMES}; {insert(7)}"
    )
    read_and_store(server, client, primary, 7)
    server.stop()
    primary.sql(f"{RENAME}; {insert(8)}")  # Unread, yet just like DDL that was read.
    replica.catch_up(primary)
    replica.mysql.promote()
    replica.sql(f"{at(201)}; {insert(9)}")
    if how == "standby":
        primary.fail()
    else:
        primary.replace_with(replica)

    entries = server.start().subscribe().read_to_id(9)
    assert rows(entries) == written(3, 4, 5, 6, 7, 8, 9)
    assert (kinds(entries).count("ALTER"), kinds(entries).count("RENAME")) == (3, 4)
    server.wait_for_cursor(replica.mysql.position())
    server.succeed("schema", "diff")
    replica.sql(insert(10))
    assert rows(server.restart().subscribe().read_to_id(10)) == written(10)


def test_another_server_is_refused_without_a_standby(members, server, at):
    primary, replica = members
    client = start(server, primary, {"master.address": primary.address})
    primary.sql(f"{at(0)}; {insert(1)}")
    read_and_store(server, client, primary, 1)
    replica.catch_up(primary)
    primary.replace_with(replica)
    entries, reason = client.read_to_refusal()
    assert rows(entries) == []
    assert "without GTIDs it means nothing here" in reason

    refusal = server.command("cursor", "accept", "--gtids", f"{'a' * 8}{'-aaaa' * 3}-{'a' * 12}:1")
    assert refusal.returncode == 1
    assert "only a cursor with MySQL's GTIDs" in refusal.stdout


def test_a_standby_that_is_behind_the_cursor_is_waited_for(members, server, at):
    primary, replica = members
    client = start(server, primary, failover(*members))
    primary.sql(f"{at(0)}; {insert(1)}")
    replica.catch_up(primary)
    replica.sql("STOP REPLICA")
    primary.sql(f"{at(100)}; {TRADE_NAMES}; {at(200)}; {insert(2)}")
    read_and_store(server, client, primary, 2)
    primary.fail()
    server.wait_for_log("is blocked: .* no transaction as recent as the cursor")

    replica.sql("START REPLICA")
    primary.sql(insert(3))
    assert rows(client.read_to_id(3)) == written(2, 3)


@pytest.mark.parametrize("ddl_at", [190, 100], ids=["in-the-window", "before-it"])
def test_a_standby_that_has_lost_ddl_is_refused(members, server, at, ddl_at):
    primary, replica = members
    client = start(server, primary, failover(*members))
    primary.sql(f"{at(0)}; {insert(1)}")
    replica.catch_up(primary)
    replica.mysql.promote()
    primary.sql(f"{at(ddl_at)}; {TRADE_NAMES}; {at(200)}; {insert(2)}")
    read_and_store(server, client, primary, 2)
    replica.sql(f"{at(201)}; {insert(3)}")
    primary.fail()
    assert server.wait_for_log("has switched|lacks the DDL")[0] == "lacks the DDL"


def test_slow_ddl_is_not_taken_for_the_one_before_it(members, server, at):
    """Both begin in one second, before the window. The second ends after the cursor."""
    primary, replica = members
    client = start(server, primary, failover(*members) | {"fallbackIntervalInSeconds": 60})
    primary.sql(f"{at(0)}; {TRADE_NAMES}; {at(200)}; {insert(1)}")
    read_and_store(server, client, primary, 1)
    server.stop()
    primary.sql(f"{at(0)}; ALTER TABLE p ADD INDEX (id); {at(201)}; {insert(2)}")
    replica.catch_up(primary)
    primary.fail()
    assert rows(server.start().subscribe().read_to_id(2)) == written(1, 2)


def test_ddl_that_began_before_the_window_and_ended_in_it(members, server, at):
    primary, replica = members
    client = start(server, primary, failover(*members) | {"fallbackIntervalInSeconds": 60})
    primary.sql(f"{at(200)}; {insert(1)}; {at(0)}; {TRADE_NAMES}; {at(200)}; {insert(2)}")
    read_and_store(server, client, primary, 2)
    replica.catch_up(primary)
    primary.fail()
    assert rows(client.read_to_id(2)) == written(1, 2)


def test_a_window_that_begins_before_the_first_start(members, server):
    primary, replica = members
    primary.sql(f"{insert(1)}; {TRADE_NAMES}")
    client = start(server, primary, failover(*members) | {"fallbackIntervalInSeconds": 3600})
    primary.sql(f"{insert(2)}; {RENAME}; {insert(3)}")
    read_and_store(server, client, primary, 3)
    replica.catch_up(primary)
    replica.mysql.promote()
    primary.fail()
    replica.sql(insert(4))
    assert rows(client.read_to_id(4)) == written(1, 2, 3, 4)
