"""What a cluster shares with Canal: the tree, its access lists, cursors and the TSDB."""

import json
import re
import time

import pytest
from kazoo.exceptions import NoAuthError

from harness.client import ids, rows
from harness.paths import DATA
from harness.process import wait_until
from harness.replicas import SWAP, TABLE, insert, written
from harness.tsdb import Tsdb
from harness.zookeeper import ZooKeeper

GOLDEN = DATA / "canal-golden"
LOGIN = {"millrace.zookeeper.user": "millrace", "millrace.zookeeper.password": "Zk-5d1e-secret"}


def recorded_tree(gtids):
    lines = (GOLDEN / f"zookeeper.gtid-{'on' if gtids else 'off'}.jsonl").read_text().splitlines()
    return {node.pop("path"): node for node in map(json.loads, lines)}


def tree_of(keeper, root, path=""):
    """Each node below `root`, as it was recorded, but for its version."""
    tree = {}
    for child in keeper.get_children(root + path):
        data, stat = keeper.get(f"{root}{path}/{child}")
        (acl,) = keeper.get_acls(f"{root}{path}/{child}")[0]
        tree[f"{path}/{child}"] = {
            "ephemeral": stat.ephemeralOwner != 0,
            "acl": f"{acl.id.scheme}:{acl.id.id}:{acl.perms}",
            "data": None if data is None else data.decode(),
        }
        tree |= tree_of(keeper, root, f"{path}/{child}")
    return tree


def test_the_tree_is_canals(new_cluster, either_mysql):
    mysql, cluster = either_mysql, new_cluster(either_mysql)
    leader, standby = cluster.start_leader(), cluster.start_standby()
    client = leader.subscribe(rf"{mysql.database}\..*")
    mysql.sql_at(1900000000, "INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    end = mysql.position()
    cluster.wait_for_cursor(end)
    wait_until(lambda: len(cluster.overview()["nodes"]) == 2, "both nodes")

    def with_our_values(text):
        text = text.replace("127.0.0.1:21130", leader.address)
        return text.replace("127.0.0.1:21140", standby.address).replace("zkdemo", mysql.database)

    expected = json.loads(with_our_values(json.dumps(recorded_tree(mysql.gtids))))
    folder = "/otter/canal/destinations/example"
    del expected["/"], expected[f"{folder}/1001/running"]  # The second is the client's.
    for node in expected.values():
        del node["version"]
    tree = tree_of(cluster.keeper, cluster.chroot)
    tree = {path: node for path, node in tree.items() if not path.startswith(f"{folder}/millrace")}
    for node in (leader, standby):  # Canal reads only the names of candidates.
        tree[f"{folder}/cluster/{node.address}"]["data"] = None
    ours, canals = (nodes[f"{folder}/1001/cursor"].pop("data") for nodes in (tree, expected))
    assert tree == expected

    cursor = json.loads(canals)
    cursor["identity"]["sourceAddress"].update(address="127.0.0.1", port=mysql.port)
    cursor["postion"].update(
        gtid=end.gtids,
        journalName=end.file,
        position=end.offset,
        serverId=mysql.server_id,
        timestamp=1900000000_000,
    )
    canals_part = re.sub(r'"millrace":\{.*\},(?="postion")', "", ours)
    assert canals_part == json.dumps(cursor, separators=(",", ":"))


def test_clusters_below_other_chroots_are_apart(new_cluster, mysql):
    one, other = new_cluster(mysql), new_cluster(mysql)
    for cluster in (one, other):
        cluster.start_leader()
    for cluster in (one, other):
        assert cluster.wait_for_leader(cluster.servers[0])["standbys"] == []
    assert not one.keeper.exists("/otter")


@pytest.mark.parametrize("subscribed", [False, True], ids=["before", "after"])
def test_a_client_needs_no_credentials_and_cannot_write_ours(cluster, mysql, subscribed):
    node, keeper = cluster.start_leader(LOGIN), cluster.keeper
    if subscribed:
        node.subscribe()
    # What ClusterCanalConnector does.
    assert keeper.get_children(cluster.path("cluster")) == [node.address]
    assert cluster.read("running")["address"] == node.address
    keeper.ensure_path(cluster.path("1001"))
    keeper.create(cluster.path("1001/running"), b"{}", ephemeral=True)
    keeper.set(cluster.path("1001/running"), b'{"active":true}')
    client = node.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    cluster.wait_for_cursor(mysql.position())
    keeper.delete(cluster.path("1001/running"))

    for ours in ("running", "1001/cursor", "millrace/state", "millrace/epoch"):
        with pytest.raises(NoAuthError):
            keeper.set(cluster.path(ours), b"")
    for ours in ("running", "millrace/state", f"cluster/{node.address}"):
        with pytest.raises(NoAuthError):
            keeper.delete(cluster.path(ours))
    assert LOGIN["millrace.zookeeper.password"] not in node.log + node.succeed("check")


def test_private_nodes_cannot_be_read(cluster, mysql):
    private = LOGIN | {"millrace.zookeeper.private": "true"}
    first, second = cluster.start_leader(private), cluster.start_standby(private)
    first.subscribe()
    for ours in ("running", "1001/cursor"):
        with pytest.raises(NoAuthError):
            cluster.read(ours)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    first.succeed("switchover", "example")
    assert ids(second.subscribe().read_to_id(1)) == [1]


def test_a_node_with_the_wrong_password_says_so_and_never_leads(cluster):
    first = cluster.start_leader(LOGIN)
    wrong = cluster.configure(LOGIN | {"millrace.zookeeper.password": "another"}).launch()
    wrong.wait_for_log(r"\[example\] ZooKeeper denies access .* millrace.zookeeper.password")
    first.stop()
    assert cluster.wait_for(state="vacant", term=1)["standbys"] == []
    assert "should start first" in wrong.read_to_refusal()[1]
    refusal = wrong.command("cursor", "set", "now", "--yes")
    assert refusal.returncode == 1
    assert "denies access" in refusal.stderr


@pytest.mark.parametrize(
    ("keys", "instance", "named"),
    [
        ({}, {"tsdb.url": None}, ["canal.instance.tsdb.url", "canal.instance.tsdb.dbUsername"]),
        ({}, {"tsdb.enable": "false"}, ["canal.instance.tsdb.enable"]),
        ({"canal.ip": ""}, {}, ["canal.ip", "canal.passwd"]),
        ({"canal.register.ip": "0.0.0.0"}, {}, ["canal.register.ip"]),
    ],
    ids=["local-tsdb", "no-tsdb", "loopback-default", "wildcard"],
)
def test_a_node_that_could_not_be_right_is_refused(cluster, keys, instance, named):
    refusal = cluster.configure(keys, instance).command("serve")
    assert refusal.returncode == 2
    assert [key for key in named if key not in refusal.stderr] == []
    assert not cluster.keeper.exists(cluster.path())


@pytest.mark.parametrize("is_first", [True, False], ids=["first", "beside-a-leader"])
def test_meta_dat_is_adopted_once_with_its_history(cluster, mysql, is_first):
    mysql.sql(TABLE)
    node = cluster.configure(instance={"tsdb.url": None})
    properties = node.conf / "canal.properties"
    properties.write_text(re.sub("canal.zkServers.*", "", properties.read_text()))
    client = node.start().subscribe(r".*\.p")
    mysql.sql(f"{SWAP}; INSERT INTO p SET id = 1, a = 10, b = 11")
    client.read_to_id(1)
    node.stop()
    stale = node.meta_file().read_bytes()
    # Only the embedded history knows the names of this row.
    mysql.sql("INSERT INTO p SET id = 2, a = 20, b = 21; ALTER TABLE p CHANGE a c INT FIRST")

    other = None if is_first else cluster.start_leader()
    node.configure(mysql, cluster.tsdb.settings()).launch()
    wait_until(lambda: not node.meta_file().exists(), "the adoption")
    assert node.meta_file().with_suffix(".dat.adopted").read_bytes() == stale
    other = other or (cluster.wait_for_leader(node) and cluster.start_standby())
    # A new stream shows no trouble even before it has its history, which only `node` can copy.
    wait_until(lambda: "client 1001 reads from" in node.process.log + other.log, "the history")
    wait_until(
        lambda: [c["state"] for c in cluster.status()["consumers"]] == ["disconnected"],
        "no trouble",
    )
    node.stop()
    cluster.wait_for_leader(other)
    client = other.subscribe()
    mysql.sql("INSERT INTO t VALUES (9, 'filtered'); INSERT INTO p SET id = 3, c = 30, b = 31")
    expected = [{"id": "2", "a": "20", "b": "21"}, {"id": "3", "c": "30", "b": "31"}]
    assert rows(client.read_to_id(3)) == expected

    # A file that comes back, as from an image, does not move the cursor.
    other.stop()
    node.meta_file().write_bytes(stale)
    mysql.sql("INSERT INTO p SET id = 4")
    assert ids(node.start().subscribe().read_to_id(4)) == [4]
    assert "previous of client 1001" in node.succeed("cursor", "show")


def leave_canal_cursor(cluster, mysql, gtidon):
    """Writes a row, and Canal's nodes as they are once that is acknowledged."""
    before, now = mysql.position(), int(time.time())
    mysql.sql_at(now, "INSERT INTO p VALUES (1, 10, 11)")
    recorded = recorded_tree(gtidon)["/otter/canal/destinations/example/1001/cursor"]
    cursor = json.loads(recorded["data"])
    cursor["identity"]["sourceAddress"]["port"] = mysql.port
    cursor["postion"].update(
        gtid=mysql.position().gtids if gtidon else "",
        journalName=before.file,
        position=mysql.events_since(before)[-1].offset,
        serverId=mysql.server_id,
        timestamp=now * 1000,
    )
    cluster.keeper.create(cluster.path("1001/cursor"), json.dumps(cursor).encode(), makepath=True)
    cluster.keeper.create(cluster.path("1001/filter"), rb".*\.p")
    cluster.keeper.create(cluster.path("cluster"))


@pytest.mark.parametrize(
    ("gtids", "gtidon"), [(True, True), (True, False), (False, False)], ids=str
)
def test_canals_cursor_is_resumed_from(new_cluster, source, gtids, gtidon):
    mysql = source(gtids=gtids)
    cluster = new_cluster(mysql)
    mysql.sql(TABLE)
    cluster.tsdb.leave_canal_snapshot(mysql.database, TABLE)
    leave_canal_cursor(cluster, mysql, gtidon)
    mysql.sql(f"{insert(2)}; {SWAP}; INSERT INTO t VALUES (9, 'filtered'); {insert(3)}")
    first = cluster.start_leader(instance={"gtidon": str(gtidon)})
    assert rows(first.subscribe().read_to_id(3)) == written(2, 3)
    first.stop()
    mysql.sql(insert(4))
    assert rows(cluster.start_leader().subscribe().read_to_id(4)) == written(4)


def test_a_masked_tables_expressions_are_read_before_its_first_rows(cluster, mysql):
    mysql.sql(TABLE)
    cluster.tsdb.leave_canal_snapshot(mysql.database, TABLE)
    leave_canal_cursor(cluster, mysql, True)
    mysql.sql(f"{SWAP}; INSERT INTO t VALUES (1, 'a')")
    masks = {"millrace.instance.mask": f"{mysql.database}.p:a=null"}
    node = cluster.start_leader(instance=masks)
    client = node.subscribe(rf"{mysql.database}\..*")
    client.read_until(lambda entry: entry.table == "t")
    cluster.wait_for_cursor(mysql.position())
    without = cluster.status()["consumers"][0]["schemaVersion"]
    node.restart()
    wait_until(lambda: cluster.status()["consumers"][0]["schemaVersion"] != without, "the reading")
    node.stop()
    mysql.sql(f"{insert(2)}; ALTER TABLE p ADD INDEX (b)")
    assert rows(node.start().subscribe().read_to_id(2)) == [{"id": "2", "b": "21", "a": None}]


def columns_for_canal(cluster, mysql, client_id=1001):
    """Of the table p, as Canal would have them at that cursor."""
    milliseconds = cluster.read(f"{client_id}/cursor")["postion"]["timestamp"]
    script = cluster.tsdb.canal_snapshot_for(milliseconds)[f"`{mysql.database}`"]
    scratch = f"{cluster.tsdb.name}_copy"
    with mysql.connect() as session, session.cursor() as cursor:
        cursor.execute("SET sql_log_bin = OFF")
        cursor.execute(f"CREATE DATABASE {scratch}")
        cursor.execute(f"USE {scratch}")
        for statement in script.split("; \n")[:-1]:
            cursor.execute(statement)
        cursor.execute("SHOW COLUMNS FROM p")
        columns = [row[0] for row in cursor.fetchall()]
        cursor.execute(f"DROP DATABASE {scratch}")
    return columns


def test_a_stop_leaves_canal_the_definitions_at_the_cursor(cluster, mysql):
    mysql.sql(TABLE)
    cluster.tsdb.leave_canal_snapshot(mysql.database, TABLE)
    node = cluster.start_leader()
    client = node.subscribe()
    mysql.sql(f"{SWAP}; INSERT INTO p SET id = 1")
    client.read_to_id(1)
    mysql.sql("ALTER TABLE p ADD unacknowledged INT; INSERT INTO p SET id = 2")
    client.read_to_id(2, ack=False)
    node.stop()
    assert columns_for_canal(cluster, mysql) == ["id", "b", "a"]

    node.start().subscribe().read_to_id(2)
    node.stop()
    assert columns_for_canal(cluster, mysql) == ["id", "b", "a", "unacknowledged"]
    kept = mysql.sql(f"SELECT extra FROM {cluster.tsdb.name}.meta_snapshot ORDER BY id")
    assert kept == [(None,), ("millrace",)]


def test_export_canal_serves_the_cursor_that_canal_starts_from(cluster, mysql):
    mysql.sql(TABLE)
    node = cluster.start_leader()
    behind, ahead = node.subscribe(), node.subscribe(client_id=1002)
    mysql.sql(f"SET TIMESTAMP = UNIX_TIMESTAMP(); {SWAP}; INSERT INTO p SET id = 1")
    behind.read_to_id(1)
    cluster.wait_for_cursor(mysql.position())
    # In the same second, so that the time does not tell the two apart.
    mysql.sql("ALTER TABLE p ADD c INT; INSERT INTO p SET id = 2; SET TIMESTAMP = DEFAULT")
    ahead.read_to_id(2)
    cluster.wait_for_cursor(mysql.position(), 1002)
    node.stop()  # Canal has never used this database, so it gets no table unasked.
    assert mysql.sql(f"SHOW TABLES FROM {cluster.tsdb.name} LIKE 'meta_%'") == []

    node.succeed("schema", "export-canal")
    assert columns_for_canal(cluster, mysql) == ["id", "b", "a"]


def test_no_snapshot_holds_ddl_that_canal_would_apply_to_it_again(cluster, mysql):
    mysql.sql(TABLE)
    cluster.tsdb.leave_canal_snapshot(mysql.database, TABLE)
    node = cluster.start_leader()
    client = node.subscribe()
    mysql.sql(f"SET TIMESTAMP = UNIX_TIMESTAMP(); {SWAP}; {insert(1)}")
    mysql.sql(
        f"INSERT INTO {cluster.tsdb.name}.meta_history SET gmt_create = NOW(),"
        " gmt_modified = NOW(), destination = 'example', sql_text = %s,"
        " binlog_timestamp = UNIX_TIMESTAMP() * 1000; SET TIMESTAMP = DEFAULT",
        SWAP,
    )
    client.read_until(lambda entry: entry.table == "meta_history")
    node.stop()
    assert columns_for_canal(cluster, mysql) == ["id", "a", "b"]


def test_a_node_that_starts_before_zookeeper_logs_in(mysql, new_server):
    with ZooKeeper() as zookeeper:
        (member,) = zookeeper.members
        member.process.kill()
        keys = {"canal.zkServers": zookeeper.hosts, "millrace.zookeeper.private": "true", **LOGIN}
        server = new_server(keys).configure(mysql, Tsdb(mysql).settings()).launch()
        server.wait_for_log("cannot reach ZooKeeper")
        member.launch()
        server.wait_for_start()
        assert "denies" not in server.log
