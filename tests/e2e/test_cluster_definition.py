"""A cluster delivers a destination by one definition, whatever a node's own files hold."""

import pytest

from harness.client import RefusedError, ids, rows
from harness.process import free_port, wait_until

SECRET = "millrace.instance.mask.secret"


def add_node(cluster, instance=None, keys=None):
    """Its address differs at each start, and its name does not."""
    own = {
        "millrace.node.name": f"node-{len(cluster.servers)}",
        "millrace.zookeeper.session.timeout": 2000,
    }
    return cluster.configure(own | (keys or {}), instance)


def restart_with(cluster, node, instance):
    node.stop()
    node.configure(cluster.mysql, cluster.tsdb.settings() | instance).launch()


def wait_for_standby(cluster, node):
    def is_there():
        return node.address in [each["address"] for each in cluster.status().get("standbys", [])]

    wait_until(is_there, "the standby to register")


def wait_for_refusal_to_lead(cluster, node, reason):
    def has_said():
        answers = {each["address"]: each["unfit"] for each in cluster.status()["standbys"]}
        return reason in answers.get(node.address, "")

    wait_until(has_said, f"the standby to answer {reason!r}")


def test_a_stale_standby_delivers_by_the_current_revision(cluster, mysql):
    db = mysql.database
    mysql.sql("CREATE TABLE added LIKE t")
    old = {"filter.regex": rf"{db}\.t"}
    first = add_node(cluster, old).start()
    first.subscribe()
    stale = add_node(cluster, old).launch()
    wait_for_standby(cluster, stale)
    stale.stop()
    restart_with(
        cluster, first, {"filter.regex": rf"{db}\..*", "millrace.instance.mask": f"{db}.t:v=null"}
    )
    cluster.wait_for_leader(first)
    wait_for_standby(cluster, stale.launch())
    first.kill()
    mysql.sql("INSERT INTO added VALUES (1, 'a'); INSERT INTO t VALUES (2, 'private')")

    status = cluster.wait_for_leader(stale)
    warning = f"the files of {stale.address} are stale: they hold revision 1"
    assert (status["revision"], len(status["warnings"])) == (2, 1)
    assert f"example: warning: {warning}" in stale.succeed("status")
    assert warning in stale.log
    assert rows(stale.subscribe().read_to_id(2)) == [{"id": "1", "v": "a"}, {"id": "2", "v": None}]

    # Its commands go by that revision too.
    assert "a snapshot of 1 table" in stale.succeed("snapshot", "--tables", rf"{db}\.added")
    assert rows(stale.subscribe().read_to_id(1)) == [{"id": "1", "v": "a"}]


def test_a_change_and_its_rollback_reach_the_leader_through_a_standby(cluster, mysql):
    leader, standby = add_node(cluster).start(), add_node(cluster).launch()
    wait_for_standby(cluster, standby)
    leader.subscribe()
    for number, instance, columns in [
        (2, {"filter.field": f"{mysql.database}.t:id"}, ["id"]),
        (3, {}, ["id", "v"]),
    ]:
        restart_with(cluster, standby, instance)
        cluster.wait_for(revision=number, term=number, leader=leader.address, state="serving")
        mysql.sql(f"INSERT INTO t VALUES ({number}, 'a')")
        assert list(rows(leader.subscribe().read_to_id(number))[-1]) == columns
    assert cluster.status()["warnings"] == []
    assert "revision 2 of its definition, which changes canal.instance.filter.field" in leader.log


def test_a_node_without_the_current_mask_secret_does_not_lead(cluster, mysql):
    masks = {"millrace.instance.mask": f"{mysql.database}.t:v=hash"}
    old = add_node(cluster, masks | {SECRET: "0" * 16}).start()
    new = add_node(cluster, masks | {SECRET: "1" * 16}).launch()
    cluster.wait_for_leader(new)
    assert "1" * 16 not in str(cluster.read("millrace/definition"))
    new.stop()
    wait_for_refusal_to_lead(cluster, old, f"{SECRET} is not that of")
    assert cluster.status()["state"] == "vacant"
    with pytest.raises(RefusedError, match="should start first"):
        old.subscribe()

    refusal = old.command("definition", "set")
    assert refusal.returncode == 1
    assert "millrace.instance.mask.digest is '" in refusal.stdout
    assert "revision 3" in old.succeed("definition", "set", "--yes")
    cluster.wait_for_leader(old)
    assert old.succeed("definition", "show").endswith("These files hold the same.\n")


@pytest.mark.parametrize("first_mode", ["tcp", "kafka"])
def test_a_node_of_another_mode_does_not_lead(cluster, mysql, new_proxy, sever, first_mode):
    no_broker = new_proxy(mysql.port)
    sever(no_broker)
    kafka = {
        "canal.serverMode": "kafka",
        "canal.port": free_port(),
        "kafka.bootstrap.servers": no_broker.address,
    }
    nodes = {
        "tcp": add_node(cluster),
        "kafka": add_node(cluster, {"canal.mq.topic": "changes"}, kafka),
    }
    first = nodes.pop(first_mode).start()
    other_mode, stray = nodes.popitem()
    wait_for_standby(cluster, stray.launch())
    first.stop()
    wait_for_refusal_to_lead(cluster, stray, f"is {other_mode} here, and {first_mode} in")
    status = cluster.status()
    assert (status["state"], status["term"], status["revision"]) == ("vacant", 1, 1)


def test_another_broker_is_reported_without_its_login(cluster, mysql, new_proxy, sever):
    nobody = new_proxy(mysql.port)
    sever(nobody)
    keys = {"canal.serverMode": "rabbitMQ", "rabbitmq.exchange": "changes", "canal.mq.topic": "t"}
    for host in ("old", "new"):
        uri = f"amqp://ann:private@{nobody.address}/{host}"
        node = add_node(cluster, keys=keys | {"rabbitmq.host": uri}).start()
        node.stop()
    assert f"is '{nobody.address}/new' here, and was '{nobody.address}/old'" in node.log
    assert "private" not in node.log + str(cluster.read("millrace/state"))


@pytest.mark.parametrize("where", ["cluster", "single"])
def test_a_snapshot_is_refused_until_the_server_has_the_wider_filter(
    cluster, mysql, new_server, where
):
    db = mysql.database
    mysql.sql("CREATE TABLE added LIKE t; INSERT INTO added VALUES (1, 'a')")
    node = add_node(cluster) if where == "cluster" else new_server()
    tsdb = cluster.tsdb.settings()
    node.configure(mysql, tsdb | {"filter.regex": rf"{db}\.t"}).start().subscribe()
    node.configure(mysql, tsdb | {"filter.regex": rf"{db}\..*"})
    for tables in (rf"{db}\.added", rf"{db}\..*"):
        refusal = node.command("snapshot", "--tables", tables)
        assert refusal.returncode == 1
        assert "has not taken in this canal.instance.filter.regex" in refusal.stderr

    node.restart().succeed("snapshot", "--tables", rf"{db}\..*")
    assert ids(node.subscribe().read_to_id(1)) == [1]


def test_a_snapshot_is_refused_while_a_wider_filter_is_only_being_rolled_back_to(cluster, mysql):
    db = mysql.database
    mysql.sql("CREATE TABLE added LIKE t")
    node = add_node(cluster).start()
    restart_with(cluster, node, {"filter.regex": rf"{db}\.t"})
    cluster.wait_for_leader(node)
    node.subscribe()
    node.configure(mysql, cluster.tsdb.settings())
    refusal = node.command("snapshot", "--tables", rf"{db}\..*")
    assert refusal.returncode == 1
    assert f"these files has {db}.added, and the cluster's does not" in refusal.stderr
