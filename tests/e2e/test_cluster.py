"""Election, takeover and handover on a real ZooKeeper. The drills have the harsher faults."""

import pytest

from harness.client import RefusedError, ids, rows
from harness.process import free_port, wait_until
from harness.proxy import Proxy
from harness.tsdb import Tsdb

SWAP = "ALTER TABLE t MODIFY v LONGTEXT FIRST"


def through(proxy: Proxy, cluster, timeout):
    """The keys of a node that reaches ZooKeeper through the proxy."""
    return {
        "canal.zkServers": proxy.address + cluster.chroot,
        "millrace.zookeeper.session.timeout": timeout,
    }


def test_a_standby_refuses_requests(cluster):
    cluster.start_leader()
    with pytest.raises(RefusedError, match="400: .*destination:example should start first"):
        cluster.start_standby().subscribe()


@pytest.mark.parametrize("how", ["SIGTERM", "switchover", "active"])
def test_a_handover_flushes_the_cursor(cluster, mysql, how):
    # Neither a periodic flush nor an expiry can come within the test's patience.
    slow = {"canal.zookeeper.flush.period": 3_600_000, "millrace.zookeeper.session.timeout": 60_000}
    first, second = cluster.start_leader(slow), cluster.start_standby(slow)
    client = first.subscribe()
    mysql.sql(f"INSERT INTO t VALUES (1, 'a'); {SWAP}; INSERT INTO t VALUES ('b', 2)")
    assert ids(client.read_to_id(2)) == [1, 2]
    mysql.sql("INSERT INTO t VALUES ('c', 3)")
    assert ids(client.read_to_id(3, ack=False)) == [3]

    if how == "SIGTERM":
        first.stop()
    elif how == "switchover":
        said = first.succeed("switchover", "example")
        assert said == f"example has passed from {first.address} to {second.address} in term 2.\n"
    else:
        running = f'{{"active":false,"address":"{first.address}"}}'
        cluster.keeper.set(cluster.path("running"), running.encode())
    assert cluster.wait_for_leader(second)["term"] == 2
    assert rows(second.subscribe().read_to_id(3)) == [{"v": "c", "id": "3"}]


def test_a_lone_leader_that_is_made_inactive_leads_again(cluster, mysql):
    node = cluster.start_leader()
    running = f'{{"active":false,"address":"{node.address}"}}'
    cluster.keeper.set(cluster.path("running"), running.encode())
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    cluster.wait_for(term=2, state="serving")
    assert cluster.read("running") == {"active": True, "address": node.address}
    assert ids(node.subscribe().read_to_id(1)) == [1]


def test_deleting_the_running_node_ends_the_term(cluster, mysql):
    nodes = {node.address: node for node in (cluster.start_leader(), cluster.start_standby())}
    client = cluster.servers[0].subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    cluster.wait_for_cursor(mysql.position())
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    old_batch = client.next_batch()

    cluster.keeper.delete(cluster.path("running"))
    leader = nodes.pop(cluster.wait_for(term=2, state="serving")["leader"])
    client.ack(old_batch.id)
    with pytest.raises(RefusedError):
        client.confirm()
    with pytest.raises(RefusedError, match="should start first"):
        nodes.popitem()[1].subscribe()
    assert ids(leader.subscribe().read_to_id(2)) == [2]


def rest_for_three_leases(cluster):
    """Waits for twelve writes to ZooKeeper, of which none is the leader's status."""
    since = {}

    def has_rested():
        version = cluster.keeper.exists(cluster.path("millrace/leader")).version
        return cluster.keeper.last_zxid - since.setdefault(version, cluster.keeper.last_zxid) >= 12

    wait_until(has_rested, "renewals without a status")


def test_an_idle_leader_keeps_its_lease_and_notices_edits_and_a_new_epoch(cluster, mysql):
    node = cluster.start_leader({"millrace.zookeeper.session.timeout": 1800})
    client = node.subscribe()
    rest_for_three_leases(cluster)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]
    assert cluster.status()["term"] == 1

    rest_for_three_leases(cluster)
    node.succeed("cursor", "set", "now", "--yes")
    node.wait_for_log("given another cursor")

    rest_for_three_leases(cluster)
    cluster.keeper.set(cluster.path("millrace/epoch"), b"")  # No watch tells of this.
    node.wait_for_log("has lost the lead of term 1")
    cluster.wait_for(term=3, state="serving")


def test_a_restart_at_the_same_address_waits_out_the_old_session(cluster, mysql):
    node = cluster.start_leader(
        {"canal.port": free_port(), "millrace.zookeeper.session.timeout": 3000}
    )
    paths = [cluster.path("running"), cluster.path(f"cluster/{node.address}")]
    paths.append(f"{cluster.chroot}/otter/canal/cluster/{node.address}")

    def owners():
        return {stat.ephemeralOwner if (stat := cluster.keeper.exists(p)) else 0 for p in paths}

    wait_until(lambda: 0 not in owners(), "the registration")
    (old_session,) = owners()
    node.kill()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    node.start()
    assert old_session not in owners()
    wait_until(lambda: 0 not in owners(), "the new registration")
    assert cluster.wait_for_leader(node)["term"] == 2
    assert ids(node.subscribe().read_to_id(1)) == [1]


def test_a_short_loss_of_zookeeper_is_a_pause(cluster, mysql, zookeeper, new_proxy, sever):
    proxy = new_proxy(zookeeper.members[0].port)
    cluster.configure()  # Only for `status`.
    leader = cluster.start_leader(through(proxy, cluster, 30_000))
    cluster.start_standby()
    client = leader.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    open_batch = client.next_batch()

    mend = sever(proxy)
    leader.wait_for_log("cannot reach ZooKeeper")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    client.ack(open_batch.id)
    client.confirm()
    assert client.get(size=0, timeout_ms=500).entries == []

    proxy.on_connect = mend  # So that the get has to wait, and be woken.
    entries = client.get(size=0, timeout_ms=3_600_000).entries
    assert ids(entries + client.read_to_id(3, ack=False)) == [3]
    assert cluster.wait_for_leader(leader)["term"] == 1


def test_leaders_spread_evenly(cluster, mysql):
    names = ["example", *(f"d{number}" for number in range(6))]
    for _ in range(3):
        node = cluster.configure({"millrace.balance.period": 500})
        for name in names[1:]:
            node.configure(mysql, cluster.tsdb.settings() | {"filter.regex": r".*\.t"}, name)
    cluster.servers[0].start()
    assert [node["leads"] for node in cluster.overview()["nodes"]] == [7]
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    nodes = {node.address: node for node in cluster.servers[:1]}
    nodes |= {node.launch().address: node for node in cluster.servers[1:]}

    def settled():
        overview = cluster.overview()
        even = sorted(node["leads"] for node in overview["nodes"]) == [2, 2, 3]
        serving = all(each["state"] == "serving" for each in overview["destinations"])
        return even and serving and overview["destinations"]

    for destination in wait_until(settled, "an even spread"):
        client = nodes[destination["leader"]].subscribe(name=destination["name"])
        assert ids(client.read_to_id(1)) == [1]


@pytest.mark.parametrize("what", ["source", "tsdb"])
def test_a_leader_that_alone_cannot_serve_yields(cluster, mysql, new_proxy, sever, what):
    proxy = new_proxy(mysql.port)
    first = cluster.start_leader(instance=cluster.reaching(what, proxy.address))
    second = cluster.start_standby()
    client = first.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)

    sever(proxy)
    mysql.sql(f"{SWAP}; INSERT INTO t VALUES ('b', 2)")
    assert cluster.wait_for_leader(second)["term"] == 2
    assert rows(second.subscribe().read_to_id(2)) == [{"v": "b", "id": "2"}]

    wait_until(lambda: cluster.status()["standbys"][0]["unfit"], "the old leader's answer")
    assert f"{first.address} could not take over" in second.succeed("status")
    refusal = second.command("switchover", "example")
    assert refusal.returncode == 1
    assert f"{first.address}, which cannot serve" in refusal.stderr


@pytest.mark.parametrize("what", ["source", "tsdb"])
def test_the_lead_stays_when_no_node_can_serve(cluster, mysql, new_proxy, sever, what):
    proxy = new_proxy(mysql.port)
    leader = cluster.start_leader(instance=cluster.reaching(what, proxy.address))
    cluster.start_standby(instance=cluster.reaching(what, proxy.address))
    client = leader.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)

    mend = sever(proxy)
    mysql.sql(f"{SWAP}; INSERT INTO t VALUES ('b', 2)")
    question = cluster.path("millrace/question")
    wait_until(lambda: cluster.keeper.exists(question).version >= 2, "a second question")
    status = cluster.wait_for(state="interrupted", term=1)
    assert status["reason"]
    assert status["standbys"][0]["unfit"]

    mend()
    assert rows(client.read_to_id(2)) == [{"v": "b", "id": "2"}]
    assert cluster.wait_for_leader(leader)["term"] == 1


def test_a_leader_with_a_foreign_tsdb_yields(cluster, mysql):
    first = cluster.start_leader()
    first.subscribe(r".*\.t")
    first.stop()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    cluster.configure(instance=Tsdb(mysql).settings()).launch()
    status = cluster.wait_for(state="blocked")
    assert f"lacks version {status['consumers'][0]['schemaVersion']}" in status["reason"]

    cluster.wait_for_leader(first.launch())
    assert ids(first.subscribe().read_to_id(1)) == [1]


def test_another_address_than_the_last_leaders_is_reported(cluster, mysql, new_proxy):
    proxy = new_proxy(mysql.port)
    first = cluster.start_leader()
    second = cluster.start_standby(instance={"master.address": proxy.address})
    assert cluster.wait_for_leader(first)["warnings"] == []
    first.stop()
    warning = (
        f"canal.instance.master.address is '{proxy.address}' here,"
        f" and was '{mysql.address}' in the last run"
    )
    assert cluster.wait_for_leader(second)["warnings"] == [warning]
    assert warning in second.log
    assert f"example: warning: {warning}" in second.succeed("status")


@pytest.mark.parametrize(
    ("lost", "reason"),
    [("", "ZooKeeper has no cursor of it"), ("1001/cursor", "1001/cursor is missing")],
    ids=["everything", "cursor"],
)
def test_a_loss_in_zookeeper_is_no_fresh_start(cluster, mysql, lost, reason):
    node = cluster.start_leader()
    client = node.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    reached = mysql.position()
    node.stop()
    mysql.sql(f"INSERT INTO t VALUES (2, 'b'); {SWAP}; INSERT INTO t VALUES ('c', 3)")
    cluster.keeper.delete(cluster.path(lost) if lost else cluster.chroot, recursive=True)

    node.launch()
    assert reason in cluster.wait_for(state="blocked")["reason"]
    assert reason in node.read_to_refusal()[1]
    node.wait_for_log(reason)

    node.succeed("cursor", "set", f"{reached.file}:{reached.offset}", "--yes")
    cluster.wait_for_leader(node)
    entries = node.subscribe().read_to_id(3)
    assert rows(entries) == [{"id": "2", "v": "b"}, {"v": "c", "id": "3"}]


def test_zookeeper_emptied_under_a_running_leader(cluster, mysql):
    node = cluster.start_leader()
    node.subscribe()
    everything = cluster.keeper.transaction()

    def delete(path):
        for child in cluster.keeper.get_children(path):
            delete(f"{path}/{child}")
        everything.delete(path)

    delete(cluster.chroot)
    assert set(everything.commit()) == {True}
    assert "ZooKeeper has no cursor of it" in cluster.wait_for(state="blocked")["reason"]
    wait_until(lambda: cluster.overview()["nodes"], "the node to register again")


def test_a_restored_cursor_node_ends_the_block(cluster, mysql):
    node = cluster.start_leader()
    node.subscribe()
    node.stop()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    path = cluster.path("1001/cursor")
    cursor = cluster.keeper.get(path)[0]
    cluster.keeper.delete(path)
    node.launch()
    cluster.wait_for(state="blocked")
    assert node.command("check").returncode == 1

    cluster.keeper.create(path, cursor)
    cluster.wait_for_leader(node)
    assert ids(node.subscribe().read_to_id(1)) == [1]


def test_a_lazy_destination_is_elected_and_starts_at_a_subscription(cluster, mysql):
    lazy = {"canal.instance.global.lazy": "true"}
    first = cluster.configure(lazy).launch()
    cluster.wait_for_leader(first)
    second = cluster.start_standby(lazy)
    first.succeed("switchover", "example")
    assert cluster.read("millrace/state").get("start") is None

    client = second.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]
    second.stop()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert cluster.wait_for_leader(first)["consumers"][0]["state"] == "away"
    assert ids(first.subscribe().read_to_id(2)) == [2]


def test_the_auto_scan_joins_and_leaves_elections(cluster, mysql):
    scan = {"canal.auto.scan": "true", "canal.auto.scan.interval": 1}
    first, second = cluster.start_leader(scan), cluster.start_standby(scan)
    first.configure(mysql, cluster.tsdb.settings(), "added")
    cluster.wait_for("added", leader=first.address, state="serving")
    second.configure(mysql, cluster.tsdb.settings(), "added")
    client = first.subscribe(name="added")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    second.wait_for_log(r"\[added\] stands by")

    (first.conf / "added" / "instance.properties").unlink()
    cluster.wait_for("added", leader=second.address, state="serving", standbys=[])
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(second.subscribe(name="added").read_to_id(2)) == [2]

    second.configure(
        mysql, cluster.tsdb.settings() | {"filter.field": f"{mysql.database}.t:id"}, "added"
    )
    cluster.wait_for("added", leader=second.address, state="serving", term=3)
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    assert rows(second.subscribe(name="added").read_to_id(3)) == [{"id": "3"}]
    assert cluster.wait_for_leader(first)["term"] == 1
