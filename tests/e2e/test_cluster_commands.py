"""The operator's commands in a cluster."""

import json
import socket

from harness.client import ids, rows
from harness.process import wait_until
from harness.server import millrace


def test_status_shows_nodes_leaders_and_consumers(cluster, mysql):
    leader, standby = cluster.start_leader(), cluster.start_standby()
    client = leader.subscribe(r".*\.t")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    end = mysql.position()
    cluster.wait_for_cursor(end)
    wait_until(lambda: cluster.status()["consumers"][0]["lagSeconds"] == 0, "no lag")

    overview = json.loads(millrace("status", "--json", "--zk", cluster.zk_servers).stdout)
    leads = {node["address"]: node["leads"] for node in overview["nodes"]}
    assert leads == {leader.address: 1, standby.address: 0}
    (destination,) = overview["destinations"]
    assert destination.pop("tsdb")
    assert destination["consumers"][0].pop("peer").startswith("127.0.0.1:")
    assert destination["consumers"][0].pop("lastRequest") > 0
    assert destination == {
        "name": "example",
        "state": "serving",
        "reason": "",
        "cause": "",
        "owner": "files",
        "paused": False,
        "leader": leader.address,
        "term": 1,
        "revision": 1,
        "source": mysql.address,
        "warnings": [],
        "accepted": "",
        "standbys": [{"address": standby.address, "unfit": ""}],
        "consumers": [
            {
                "clientId": 1001,
                "filter": r".*\.t",
                "state": "reading",
                "reason": "",
                "cause": "",
                "name": "1001",
                "output": None,
                "connected": True,
                "lagSeconds": 0,
                "file": end.file,
                "offset": end.offset,
                "gtids": end.gtids,
                "timestamp": cluster.read("1001/cursor")["postion"]["timestamp"] // 1000,
                "schemaVersion": cluster.tsdb.versions()[-1],
            }
        ],
    }
    table = [line.split() for line in standby.succeed("status", "example").splitlines()]
    assert [leader.address, "1"] in table
    assert ["example", "serving", leader.address, "1", "1", mysql.address, "files"] in table
    row = ["example", "1001", "reading", "0", f"{end.file}:{end.offset}", end.gtids]
    assert row in [line[: len(row)] for line in table]

    standby.stop()
    leader.stop()
    assert leader.succeed("status").startswith("No node is running.")
    (consumer,) = cluster.wait_for(state="vacant", leader=None)["consumers"]
    assert (consumer["state"], consumer["offset"]) == ("away", end.offset)


def test_the_lag_is_the_age_of_what_is_not_acknowledged(cluster, mysql):
    client = cluster.start_leader().subscribe(r".*\.t")
    mysql.sql(
        "SET TIMESTAMP = UNIX_TIMESTAMP() - 7200; INSERT INTO t VALUES (1, 'a');"
        "SET TIMESTAMP = DEFAULT; CREATE TABLE filtered (id INT); INSERT INTO t VALUES (2, 'b')"
    )
    client.read_to_id(2, ack=False)
    client.rollback()

    def hours():
        return (cluster.status()["consumers"][0]["lagSeconds"] or 0) // 3600

    wait_until(lambda: hours() == 2, "the lag")
    client.read_to_id(2)
    wait_until(lambda: hours() == 0, "the lag to go")


def test_switchover_goes_to_the_named_node(cluster):
    first = cluster.start_leader()
    standbys = [cluster.start_standby(), cluster.start_standby()]
    assert "already leads" in first.succeed("switchover", "example", "--to", first.address)
    for term, node in enumerate([standbys[0], first, standbys[1], first], 2):
        first.succeed("switchover", "example", "--to", node.address)
        status = cluster.status()
        assert (status["leader"], status["term"], status["state"]) == (
            node.address,
            term,
            "serving",
        )


def test_errors_of_status_and_switchover(cluster, mysql, server):
    def fails(result, code, text):
        assert (result.returncode, text in result.stderr) == (code, True), result.stderr

    node = cluster.start_leader()
    for command in ("status", "switchover"):
        fails(node.command(command, "other"), 2, "no destination other; it has: example")
        fails(millrace(command, "example"), 2, "--conf or --zk is required")
    fails(server.configure(mysql).command("switchover", "example"), 2, "canal.zkServers is not set")
    fails(server.command("status", "other"), 2, "there is no destination other")
    fails(node.command("switchover", "example"), 1, "no node can take over; the standbys are: none")
    standby = cluster.start_standby()
    fails(node.command("switchover", "example", "--to", "nobody"), 1, f"are: {standby.address}")
    assert cluster.wait_for_leader(node)["term"] == 1
    standby.stop()
    node.stop()
    fails(node.command("switchover", "example"), 1, "it has no leader")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{deaf.getsockname()[1]}"
        fails(millrace("status", "--zk", hosts), 3, f"cannot reach ZooKeeper at {hosts}")


def test_cursor_commands_reach_the_running_leader(cluster, mysql):
    leader, standby = cluster.start_leader(), cluster.start_standby()
    client, other = leader.subscribe(), leader.subscribe(client_id=1002)
    start = mysql.position()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'a'); ALTER TABLE t MODIFY v LONGTEXT FIRST;"
        "INSERT INTO t VALUES ('b', 2)"
    )
    written = [{"id": "1", "v": "a"}, {"v": "b", "id": "2"}]
    assert rows(client.read_to_id(2)) == rows(other.read_to_id(2)) == written
    end = mysql.position()
    cluster.wait_for_cursor(end)
    assert f"{end.file}:{end.offset}" in standby.succeed("cursor", "show", "--client-id", "1001")

    standby.succeed("cursor", "set", f"{start.file}:{start.offset}", "--client-id", "1001")
    leader.wait_for_log("client 1001 was given another cursor")
    assert rows(leader.subscribe().read_to_id(2)) == written
    mysql.sql("INSERT INTO t VALUES ('c', 3)")
    assert ids(other.read_to_id(3)) == [3]

    standby.succeed("cursor", "remove", "--client-id", "1002", "--yes")
    leader.wait_for_log("client 1002 was removed")
    standby.succeed("switchover", "example")
    assert [each["clientId"] for each in cluster.wait_for_leader(standby)["consumers"]] == [1001]
    assert ids(standby.subscribe().read_to_id(3)) == [3]
    assert not standby.meta_file().exists()


def test_schema_commands_and_check_leave_the_leader_alone(cluster, mysql):
    leader, standby = cluster.start_leader(), cluster.start_standby()
    client = leader.subscribe()
    mysql.sql("ALTER TABLE t ADD added INT; INSERT INTO t VALUES (1, 'a', 7)")
    client.read_to_id(1)
    end = mysql.position()
    cluster.wait_for_cursor(end)

    assert "`added` INT" in standby.succeed("schema", "show", f"{mysql.database}.t")
    standby.succeed("schema", "diff")
    assert "\n0 failed" in standby.succeed("check")
    mysql.sql("INSERT INTO t VALUES (2, 'b', 8)")
    assert ids(client.read_to_id(2)) == [2]
    assert cluster.wait_for_leader(leader)["term"] == 1


def test_schema_rebuild_cures_a_running_leader(cluster, mysql):
    node = cluster.start_leader()
    client = node.subscribe()
    backup = cluster.tsdb.versions()
    mysql.sql("ALTER TABLE t MODIFY v LONGTEXT FIRST; INSERT INTO t VALUES ('a', 1)")
    client.read_to_id(1)
    node.stop()
    cluster.tsdb.keep_only(backup)
    mysql.sql("INSERT INTO t VALUES ('b', 2)")
    node.launch()
    assert "lacks version" in cluster.wait_for(state="blocked")["reason"]

    cluster.configure().succeed("schema", "rebuild")
    assert cluster.wait_for_leader(node)["term"] == 2
    assert rows(node.subscribe().read_to_id(2)) == [{"v": "b", "id": "2"}]
