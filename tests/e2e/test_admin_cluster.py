"""The admin API in a cluster."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from admin_node import COPY, EXAMPLE, FILTER, SIZE

from harness.admin import (
    copy_keys,
    enable_admin,
    exercises,
    output_keys,
    write_secret,
)
from harness.client import ids, rows
from harness.mysql import PASSWORD
from harness.process import wait_until


@pytest.fixture
def new_node(cluster, new_server):
    """Starts a node with the API as `.api`. `prepare` may give it files or other keys first."""

    def start(prepare=lambda node: None):
        node = new_server(
            {
                "canal.zkServers": cluster.zk_servers,
                "canal.zookeeper.flush.period": 50,
                "millrace.zookeeper.session.timeout": 4000,
                "millrace.balance.period": 0,
                **{f"canal.instance.{key}": each for key, each in cluster.tsdb.settings().items()},
            }
        )
        node.api = enable_admin(node)
        prepare(node)
        node.launch()
        node.api.wait_until_up()
        return node

    return start


@pytest.fixture
def pair(new_node, keys):
    """The leader and the standby of `example`. The standby joined after its creation."""
    leader = new_node()
    leader.api.deploy(keys)
    standby = new_node()
    leader.api.wait_for(EXAMPLE, standbys=[{"address": standby.address, "unfit": ""}])
    return leader, standby


def znodes(cluster, path=""):
    """The content of each of the cluster's nodes in ZooKeeper, by its path."""
    found = {path: cluster.keeper.get(cluster.chroot + path)[0] or b""}
    for child in cluster.keeper.get_children(cluster.chroot + path):
        found |= znodes(cluster, f"{path}/{child}")
    return found


def tsdb_rows(cluster, name):
    """How many rows each table of the TSDB has of that destination."""
    query = (
        "SELECT table_name FROM information_schema.columns"
        " WHERE table_schema = %s AND column_name = 'destination'"
    )
    count = "SELECT COUNT(*) FROM {}.{} WHERE SUBSTRING_INDEX(destination, '#', 1) = %s"
    counts = {
        table: cluster.mysql.value(count.format(cluster.tsdb.name, table), name)
        for (table,) in cluster.mysql.sql(query, cluster.tsdb.name)
    }
    return {table: rows for table, rows in counts.items() if rows}


def copied(target, mysql):
    return [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]


def test_a_standby_takes_any_request(pair, cluster, mysql, target):
    leader, standby = pair
    api = standby.api
    shown = api.get("/server")
    assert (shown["node"], shown["clustered"]) == (standby.address, True)
    leads = {each["address"]: each["leads"] for each in shown["nodes"]}
    assert leads == {leader.address: 1, standby.address: 0}
    assert api.refusal("PUT", "/secrets/new", {"value": "x"}).status == 409

    client = leader.subscribe()
    start = mysql.position()
    api.put(COPY, properties=copy_keys(target))
    assert leader.api.get(COPY)["properties"] == copy_keys(target)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    api.catch_up("copy")
    assert ids(client.read_to_id(1)) == copied(target, mysql) == [1]

    mysql.sql("TRUNCATE TABLE t")
    api.wait_for(COPY, state="blocked", cause="held_ddl")
    (held,) = api.get(f"{COPY}/statements")["statements"]
    api.post(f"{COPY}/statements/{held['id']}/approve")
    api.catch_up("copy")
    assert copied(target, mysql) == []

    client.read_until(lambda entry: entry.kind == "TRUNCATE")
    api.catch_up(1001)
    api.post(f"{EXAMPLE}/consumers/1001/cursor", position=f"{start.file}:{start.offset}")
    leader.wait_for_log("client 1001 was given another cursor")
    assert ids(leader.subscribe().read_to_id(1)) == [1]

    for path, running in ((COPY, "reading"), (EXAMPLE, "serving")):
        api.post(f"{path}/pause")
        leader.api.wait_for(path, state="paused")
        api.post(f"{path}/resume")
        leader.api.wait_for(path, state=running)

    stored = b"".join(znodes(cluster).values())
    assert b"${secret:db}" in stored
    assert PASSWORD.encode() not in stored


def test_of_concurrent_edits_on_one_base_one_wins(pair, keys):
    def race(method, path, base):
        def edit(number):
            body = {"properties": {**keys, SIZE: 2000 + 10 * base + number}, "baseRevision": base}
            return pair[number % 2].api.send(method, path, body).status

        with ThreadPoolExecutor(6) as pool:
            statuses = list(pool.map(edit, range(6)))
        assert sorted(statuses) == [200 if base else 201] + [409] * 5
        for node in pair:
            shown = node.api.get(path)
            assert shown["revision"] == base + 1
            assert shown["properties"][SIZE] == str(
                2000 + 10 * base + statuses.index(min(statuses))
            )

    race("PUT", "/destinations/new", 0)
    for base in (1, 2, 3):
        race("PATCH", EXAMPLE, base)
    pair[1].api.wait_for(EXAMPLE, state="serving", runningRevision=4)


def test_concurrent_edits_without_a_base_all_count(pair, keys):
    changes = {
        SIZE: "2048",
        "canal.instance.memory.buffer.memunit": "512",
        "canal.instance.gtidon": "true",
        "millrace.instance.get.eager": "true",
        "millrace.instance.consumer.limit": "9",
        "millrace.instance.snapshot.rate": "100",
    }
    with ThreadPoolExecutor(6) as pool:
        edits = [
            pool.submit(pair[number % 2].api.patch, EXAMPLE, properties={key: value})
            for number, (key, value) in enumerate(changes.items())
        ]
    assert sorted(edit.result()["revision"] for edit in edits) == [2, 3, 4, 5, 6, 7]
    pair[0].api.wait_for(EXAMPLE, state="serving", runningRevision=7, properties=keys | changes)
    revisions = pair[1].api.get(f"{EXAMPLE}/revisions")["revisions"]
    assert [len(each["changes"]) for each in revisions[:6]] == [1] * 6


@exercises("switchOver")
def test_a_switchover_takes_outputs_and_their_pauses_along(pair, mysql, target):
    first, second = pair
    first.api.put(COPY, properties=copy_keys(target))
    first.api.catch_up("copy")
    first.api.post(f"{COPY}/pause")
    first.api.wait_for(COPY, state="paused")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    refusal = first.api.refusal("POST", f"{EXAMPLE}/switchover", {"to": "nobody"})
    assert (refusal.status, second.address in refusal.text) == (409, True)

    assert second.api.post(f"{EXAMPLE}/switchover", to=second.address) == {
        "oldLeader": first.address,
        "leader": second.address,
        "term": 2,
        "state": "serving",
        "problem": "",
        "succeeded": True,
    }
    first.api.wait_for(COPY, state="paused")
    assert copied(target, mysql) == []
    first.api.post(f"{COPY}/resume")
    first.api.catch_up("copy")

    assert second.api.post(f"{EXAMPLE}/switchover")["leader"] == first.address
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    second.api.catch_up("copy")
    assert copied(target, mysql) == [1, 2]


def test_a_removal_leaves_nothing_and_frees_the_name(pair, cluster, keys, mysql, target):
    leader, standby = pair
    standby.api.deploy(keys, "example2")
    standby.api.put(COPY, properties=copy_keys(target))
    client = leader.subscribe()
    mysql.sql("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (1, 'a', 1)")
    client.read_to_id(1)
    standby.api.catch_up("copy")
    mysql.sql("INSERT INTO t VALUES (2, 'b', 2)")

    plan = standby.api.delete(EXAMPLE, dry_run=True)
    losses = " ".join(plan["losses"])
    assert (plan["removed"], "1001" in losses, "copy" in losses) == (False, True, True), plan
    assert tsdb_rows(cluster, "example")
    assert target.sql("SELECT * FROM millrace_apply.applied")

    assert standby.api.delete(EXAMPLE)["removed"] is True
    for node in pair:
        listed = node.api.get("/destinations")["destinations"]
        assert [each["name"] for each in listed] == ["example2"]
    # A change that is in force shows that the nodes have looked again since.
    leader.api.deploy({**keys, SIZE: 2048}, "example2")
    left = znodes(cluster)
    assert [path for path in left if "example" in path.split("/")] == []
    assert [path for path, data in left.items() if b'"example"' in data] == []
    assert (tsdb_rows(cluster, "example"), bool(tsdb_rows(cluster, "example2"))) == ({}, True)

    assert not target.sql("SELECT * FROM millrace_apply.applied")
    assert 1 in copied(target, mysql)

    shown = leader.api.deploy(keys)
    assert (shown["revision"], shown["consumers"]) == (1, [])
    mysql.sql("INSERT INTO t VALUES (3, 'c', 3)")
    (node,) = (each for each in pair if each.address == shown["leader"])
    assert ids(node.subscribe().read_to_id(3)) == [3]


def test_a_name_is_created_again_right_after_its_removal(pair, cluster, keys):
    for node in (*pair, *pair):
        node.api.delete(EXAMPLE)
        assert node.api.put(EXAMPLE, properties=keys, baseRevision=0)["revision"] == 1
    pair[0].api.wait_for(EXAMPLE, state="serving", runningRevision=1)
    wait_until(lambda: pair[0].api.get(EXAMPLE)["standbys"], "the other node to stand by")


def test_files_do_not_take_a_destination_of_the_api(new_node, keys, mysql):
    first = new_node()
    first.api.deploy(keys)
    second = new_node(lambda node: node.configure(mysql, {FILTER: r"nothing\..*"}))
    second.wait_for_log(r"\[example\].*admin API")
    first.stop()
    shown = second.api.wait_for(EXAMPLE, state="serving", leader=second.address)
    assert (shown["owner"], shown["revision"], shown["properties"]) == ("api", 1, keys)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(second.subscribe().read_to_id(1)) == [1]


def test_the_api_does_not_take_a_destination_of_other_files(new_node, cluster, keys, mysql):
    owner = new_node(lambda node: node.configure(mysql))
    api = new_node().api
    shown = api.wait_for(EXAMPLE, state="serving", owner="files", leader=owner.address)
    assert PASSWORD not in json.dumps(shown)
    for request in (("PUT", EXAMPLE, {"properties": keys}), ("DELETE", EXAMPLE)):
        refusal = api.refusal(*request)
        assert (refusal.status, "files" in refusal.text) == (409, True), refusal

    owner.stop()
    assert api.delete(EXAMPLE)["removed"] is True
    assert (cluster.keeper.exists(cluster.path()), tsdb_rows(cluster, "example")) == (None, {})
    assert api.deploy(keys)["owner"] == "api"


def test_a_destination_that_has_left_the_files_keeps_its_cursors(new_node, keys, mysql):
    owner = new_node(lambda node: node.configure(mysql))
    owner.wait_for_start()
    owner.subscribe(client_id=1002)
    owner.stop()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    node = new_node()
    assert node.api.deploy(keys)["owner"] == "api"
    assert ids(node.subscribe(client_id=1002).read_to_id(1)) == [1]


def test_a_node_leads_only_once_it_has_the_secret(new_node, keys, mysql, target):
    first = new_node()
    first.api.deploy({**keys, **output_keys("copy", copy_keys(target))})
    second = new_node(lambda node: (node.conf / "secrets" / "db").unlink())
    second.wait_for_log(r"\[example\].*secret.*db")
    first.stop()
    assert second.api.get(EXAMPLE)["state"] != "serving"
    write_secret(second, "db", PASSWORD)
    second.api.wait_for(EXAMPLE, state="serving", leader=second.address)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    second.api.catch_up("copy")
    assert copied(target, mysql) == [1]


def test_without_zookeeper_a_change_is_refused(
    new_node, new_proxy, sever, zookeeper, cluster, keys
):
    proxy = new_proxy(zookeeper.members[0].port)
    hosts = {"canal.zkServers": proxy.address + cluster.chroot}
    api = new_node(lambda node: node.add_keys(hosts)).api
    api.deploy(keys)
    mend = sever(proxy)
    assert api.refusal("PATCH", EXAMPLE, {"properties": {SIZE: 2048}}).status == 503
    mend()
    api.wait_for(EXAMPLE, state="serving", revision=1)


def test_a_mask_in_one_nodes_defaults_holds_whoever_leads(new_node, keys, mysql):
    stale = new_node()
    stale.api.deploy(keys)
    stale.subscribe()
    mask = {"millrace.instance.mask": f"{mysql.database}.t:v=null"}
    newer = new_node(lambda node: node.add_keys(mask))
    stale.wait_for_log("goes by revision 2 of its definition, which changes millrace.instance.mask")
    newer.stop()
    stale.api.wait_for(EXAMPLE, leader=stale.address, state="serving")
    mysql.sql("INSERT INTO t VALUES (1, 'private')")
    assert rows(stale.subscribe().read_to_id(1)) == [{"id": "1", "v": None}]


def test_definitions_that_zookeeper_has_lost_are_stored_again(pair, cluster, keys):
    leader, _ = pair
    transaction = cluster.keeper.transaction()
    transaction.delete(f"{cluster.chroot}/otter/canal/millrace/destinations")
    transaction.delete(cluster.path("millrace/managed"))
    assert transaction.commit() == [True, True]
    wait_until(lambda: cluster.keeper.exists(cluster.path("millrace/managed")), "the definition")
    assert leader.api.wait_for(EXAMPLE, owner="api", state="serving")["properties"] == keys


def test_a_single_node_takes_its_destinations_into_a_cluster(new_server, cluster, keys, mysql):
    node = new_server({})
    api = enable_admin(node)
    node.launch()
    api.wait_until_up()
    api.deploy(keys)
    node.subscribe()
    node.stop()
    mysql.sql("INSERT INTO t VALUES (1, 'meanwhile')")
    history = {f"canal.instance.{key}": each for key, each in cluster.tsdb.settings().items()}
    node.add_keys({"canal.zkServers": cluster.zk_servers, **history})
    node.launch().wait_for_start()
    assert ids(node.subscribe().read_to_id(1)) == [1]
    assert api.get(EXAMPLE)["properties"] == keys


def test_a_destination_from_files_cannot_lose_its_mask_on_the_way(new_node, cluster, keys, mysql):
    mask = {"millrace.instance.mask": f"{mysql.database}.t:v=null"}
    cluster.start_leader(instance=mask).stop()
    api = new_node().api
    refusal = api.refusal("PUT", EXAMPLE, {"properties": keys})
    assert (refusal.status, "t:v=null" in refusal.text) == (409, True)
    api.deploy(keys | mask)
    assert "which values are hidden" in api.put(EXAMPLE, properties=keys)["notes"][0]


def test_an_output_that_is_added_while_no_node_runs_begins_then(new_node, keys, mysql, target):
    node = new_node()
    node.api.deploy(keys)
    node.subscribe()
    node.stop()
    settings = copy_keys(target) | {"snapshot": "never", "allowEmptyTarget": "true"}
    node.succeed("output", "create", "copy", *(f"--set={k}={v}" for k, v in settings.items()))
    target.sql(f"CREATE DATABASE IF NOT EXISTS {mysql.database}")
    mysql.sql("CREATE TABLE u (id INT KEY); INSERT INTO u VALUES (1)")
    node.launch().wait_for_start()
    node.api.catch_up("copy")
    assert len(target.sql(f"SELECT id FROM {mysql.database}.u")) == 1
