"""Installations that share a TSDB and a destination's name keep their histories apart."""

import json

import pytest

from harness.client import ids, rows
from harness.mysql import DEFAULT_VERSION
from harness.tsdb import Tsdb

SWAP = "ALTER TABLE t MODIFY v LONGTEXT FIRST"
PRUNE_AT_ONCE = {"tsdb.snapshot.expire": 0}


@pytest.fixture
def other(source):
    return source(DEFAULT_VERSION, "--report-host=other")


def histories(tsdb):
    query = f"SELECT destination, id FROM {tsdb.name}.millrace_history_versions"
    found = {}
    for key, version in tsdb.mysql.sql(query):
        found.setdefault(key.decode(), set()).add(version.decode())
    return found


def start_at(position):
    return {"master.journal.name": position.file, "master.position": position.offset}


def test_a_start_in_the_past_takes_nothing_from_another_source(mysql, other, new_server):
    tsdb = Tsdb(mysql)
    for each, columns in ((mysql, "price INT, stock INT"), (other, "stock INT, price INT")):
        each.sql(f"CREATE DATABASE shop; CREATE TABLE shop.item (id INT PRIMARY KEY, {columns})")
        each.end_dumps()
        each.reset_binlog()
    new_server().configure(mysql, tsdb.settings()).start()
    other.sql("INSERT INTO t VALUES (1, 'a')")
    start = start_at(other.position())
    other.sql("INSERT INTO shop.item (id, price, stock) VALUES (2, 999, 5)")
    client = new_server().configure(other, tsdb.settings() | start).start().subscribe()
    assert rows(client.read_to_id(2)) == [{"id": "2", "price": "999", "stock": "5"}]
    assert len(histories(tsdb)) == 2


def test_mariadb_servers_with_one_id_are_told_apart(mysql, new_mariadb, new_server):
    tsdb = Tsdb(mysql)
    sources = []
    for columns in ("price INT, stock INT", "stock INT, price INT"):
        mysql.next_second()  # Only the times of their binlog files differ.
        sources.append(each := new_mariadb("--server-id=1"))
        each.sql(f"CREATE DATABASE shop; CREATE TABLE shop.item (id INT PRIMARY KEY, {columns})")
    one, two = sources
    first = new_server().configure(one, tsdb.settings()).start()
    for each in sources:
        each.sql("CREATE TABLE shop.t (id INT PRIMARY KEY); INSERT INTO shop.t VALUES (1)")
    first.subscribe().read_to_id(1)
    start = start_at(two.position())
    two.sql("INSERT INTO shop.item (id, price, stock) VALUES (2, 999, 5)")
    second = new_server().configure(two, tsdb.settings() | start).start()
    assert rows(second.subscribe().read_to_id(2)) == [{"id": "2", "price": "999", "stock": "5"}]
    assert not set.intersection(*histories(tsdb).values())


def forget_installation(server):
    """Leaves meta.dat as the first release wrote it."""
    record = json.loads(server.meta_file().read_text())
    del record["millrace"]["installation"]
    server.meta_file().write_text(json.dumps(record))


@pytest.mark.parametrize("upgraded", [False, True], ids=["new", "upgraded"])
def test_one_does_not_prune_the_other(mysql, other, new_server, upgraded):
    tsdb = Tsdb(other)
    keys = tsdb.settings() | PRUNE_AT_ONCE
    busy, idle = new_server().configure(other, keys), new_server().configure(mysql, keys)
    for server in (busy, idle):
        server.start().subscribe()
        server.stop()
    if upgraded:  # Both histories lay under the plain name, and nothing told whose it was.
        other.sql(f"DELETE FROM {tsdb.name}.millrace_history_parts WHERE id = 'owner'")
        for table in ("versions", "parts"):
            other.sql(f"UPDATE {tsdb.name}.millrace_history_{table} SET destination = 'example'")
        for server in (busy, idle):
            forget_installation(server)
        busy.start().stop()
        client = idle.start().subscribe()
        mysql.sql("INSERT INTO t VALUES (0, 'a')")
        client.read_to_id(0)
        idle.stop()
    mysql.sql(f"INSERT INTO t VALUES (1, 'a'); {SWAP}; INSERT INTO t VALUES ('b', 2)")
    (apart,) = set(histories(tsdb)) - {"example"}
    kept = histories(tsdb)[apart]

    client = busy.start().subscribe()
    other.sql(f"{SWAP}; INSERT INTO t VALUES ('a', 1)")
    client.read_to_id(1)
    other.next_second()
    busy.restart().wait_for_log(r"pruned \d+ schema versions")

    assert histories(tsdb)[apart] == kept
    entries = idle.start().subscribe().read_to_id(2)
    assert rows(entries) == [{"id": "1", "v": "a"}, {"v": "b", "id": "2"}]


@pytest.mark.parametrize("kind", ["mysql", "mariadb"])
def test_a_node_without_its_meta_dat_finds_the_history_of_its_source(request, other, server, kind):
    tsdb = Tsdb(other)
    mysql = request.getfixturevalue(kind)
    server.configure(mysql, tsdb.settings()).start()
    start = start_at(mysql.position())
    mysql.sql(f"INSERT INTO t VALUES (1, 'a'); {SWAP}; INSERT INTO t VALUES ('b', 2)")
    server.subscribe().read_to_id(2)
    server.stop()
    server.meta_file().unlink()
    client = server.configure(mysql, tsdb.settings() | start).start().subscribe()
    assert rows(client.read_to_id(2)) == [{"id": "1", "v": "a"}, {"v": "b", "id": "2"}]


def test_a_second_cluster_starts_once_it_is_admitted(new_cluster, mysql, other):
    first = new_cluster(mysql)
    first.start_leader()
    second = new_cluster(other)
    second.tsdb = first.tsdb
    node = second.configure().launch()
    assert "run `millrace cursor admit`" in second.wait_for(state="blocked")["reason"]
    node.succeed("cursor", "admit", "--yes")
    second.wait_for_leader(node)
    other.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(node.subscribe().read_to_id(1)) == [1]
    assert len(histories(first.tsdb)) == 2


def test_a_cluster_of_the_first_release_keeps_its_history_under_the_name(cluster, mysql):
    node = cluster.start_leader()
    node.subscribe()
    node.stop()
    mysql.sql(f"DELETE FROM {cluster.tsdb.name}.millrace_history_parts WHERE id = 'owner'")
    for added in ("installation", "definition"):
        cluster.keeper.delete(cluster.path(f"millrace/{added}"))
    mysql.sql(f"{SWAP}; INSERT INTO t VALUES ('a', 1)")
    assert rows(node.start().subscribe().read_to_id(1)) == [{"v": "a", "id": "1"}]
    assert list(histories(cluster.tsdb)) == ["example"]
