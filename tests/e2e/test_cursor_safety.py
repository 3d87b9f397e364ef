"""Cursors that are lost, very large, edited twice at once, or left out by Canal."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import RefusedError, ids
from harness.mysql import DEFAULT_VERSION
from harness.process import wait_until


def place(position):
    return f"{position.file}:{position.offset}"


def test_one_cursor_that_is_set_after_a_loss_admits_no_other_consumer(cluster, mysql):
    node = cluster.start_leader()
    for client_id in (1001, 1002, 1003):
        node.subscribe(client_id=client_id)
    kept = place(mysql.position())
    node.stop()
    cluster.keeper.delete(cluster.path(), recursive=True)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")

    assert "cursor admit" in node.succeed("cursor", "set", kept, "--client-id", "1002", "--yes")
    assert ids(node.start().subscribe(client_id=1002).read_to_id(1)) == [1]
    node.restart()
    assert "cursor admit" in cluster.wait_for_leader(node)["warnings"][0]
    for client_id in (1001, 1003):
        with pytest.raises(RefusedError, match=f"no cursor of client {client_id} since it lost"):
            node.subscribe(client_id=client_id)
        node.succeed("cursor", "set", kept, "--client-id", str(client_id))
        assert ids(node.subscribe(client_id=client_id).read_to_id(1)) == [1]

    assert node.command("cursor", "admit").returncode == 1
    node.succeed("cursor", "admit", "--yes")
    client = node.subscribe(client_id=1004)
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]
    cluster.wait_for(warnings=[])


def add_old_gtids(mysql, numbers):
    old = ",".join(f"{uuid.UUID(int=number)}:1-1000000" for number in numbers)
    mysql.sql(f"SET GLOBAL gtid_purged = '+{old}'")


def test_cursors_that_are_larger_than_one_write_are_stored(new_cluster, source):
    mysql = source(DEFAULT_VERSION, "--report-host=many-gtids")
    add_old_gtids(mysql, range(1, 2000))
    cluster = new_cluster(mysql)
    node = cluster.start_leader({"canal.zookeeper.flush.period": 3_600_000})
    clients = {number: node.subscribe(client_id=number) for number in range(1001, 1009)}
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    for client in clients.values():
        client.read_to_id(1)
        client.confirm()
    node.stop()
    texts = [cluster.keeper.get(cluster.path(f"{number}/cursor"))[0] for number in clients]
    assert sum(map(len, texts)) > 1 << 20
    assert {json.loads(text)["postion"]["position"] for text in texts} == {mysql.position().offset}
    node.succeed("cursor", "accept", "--gtids", f"{uuid.UUID(int=1)}:1")


def test_cursors_that_cannot_be_stored_show_in_the_status(cluster, mysql):
    node = cluster.start_leader()
    client = node.subscribe()
    path = cluster.path("1001/cursor")
    (everything,), _ = cluster.keeper.get_acls(path)
    all_but_writing = everything._replace(perms=everything.perms & ~2)
    cluster.keeper.set_acls(path, [all_but_writing])
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    assert "its cursors cannot be stored" in cluster.wait_for(state="blocked")["reason"]
    cluster.keeper.set_acls(path, [everything])
    cluster.wait_for_cursor(mysql.position())
    cluster.wait_for_leader(node)


@pytest.mark.parametrize("slow", [("set", "now"), ("remove",)], ids=["set", "remove"])
def test_a_command_does_not_undo_an_edit_that_came_between(mysql, server, new_proxy, slow):
    proxy = new_proxy(mysql.port)
    earlier = mysql.position()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    server.configure(mysql).start().subscribe()
    with ThreadPoolExecutor() as pool:
        proxy.valve.shut()  # The command reads the cursors, and then waits for the source.
        through = f"-Dcanal.instance.master.address={proxy.address}"
        first = pool.submit(server.command, "cursor", *slow, "--yes", through)
        wait_until(lambda: proxy.links, "the first command to connect")
        server.succeed("cursor", "set", place(earlier))
        proxy.valve.open()
        assert first.result().returncode == 1
        assert "client 1001 has changed while this command ran" in first.result().stderr
    assert ids(server.subscribe().read_to_id(1)) == [1]


@pytest.mark.parametrize("client_id", [1001, 1002])
def test_a_consumer_that_canal_left_without_a_cursor_keeps_its_filter(cluster, mysql, client_id):
    mysql.sql("CREATE TABLE unwanted LIKE t")
    node = cluster.start_leader()
    node.stop()
    filter_path = cluster.path(f"{client_id}/filter")
    cluster.keeper.create(filter_path, rb".*\.t", makepath=True)
    node.start()
    for table_filter in ("", r".*\.t"):
        client = node.subscribe(table_filter, client_id=client_id)
    mysql.sql("INSERT INTO unwanted VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]
