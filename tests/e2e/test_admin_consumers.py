"""The admin API's operations on outputs, cursors and snapshots."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from admin_node import (
    CLIENT,
    COPY,
    EXAMPLE,
    FILTER,
    insert,
    place,
    shown_place,
)

from harness.admin import (
    copy_keys,
    exercises,
    output_keys,
    source_keys,
)
from harness.client import ids
from harness.process import PATIENCE, wait_until

# Outputs.


@exercises("putOutput", "getOutput", "listOutputs", "pauseOutput", "resumeOutput", "removeOutput")
def test_the_life_of_an_output_interrupts_no_client(api, server, keys, mysql, target):
    def on_target():
        return [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]

    api.deploy(keys)
    client = server.subscribe()
    insert(mysql, 1)
    open_batch = client.next_batch()
    reply = api.send("PUT", COPY, {"properties": copy_keys(target), "baseRevision": 1})
    assert (reply.status, reply.body["revision"]) == (201, 2)
    assert api.get(EXAMPLE)["properties"] == {**keys, **output_keys("copy", copy_keys(target))}
    api.catch_up("copy")
    assert on_target() == [1]
    (output,) = api.get(f"{EXAMPLE}/outputs")["outputs"]
    assert (output["name"], output["properties"]) == ("copy", copy_keys(target))
    assert output["output"] == {"type": "mysql", "paused": False, "leftover": False, "setAside": 0}

    assert api.post(f"{COPY}/pause")["paused"] is True
    api.wait_for(COPY, state="paused")
    insert(mysql, 2)
    changed = {**copy_keys(target), "workers": "2"}
    assert api.send("PUT", COPY, {"properties": changed}).status == 200
    assert api.refusal("PUT", COPY, {"properties": changed, "baseRevision": 1}).status == 409
    assert not api.passed("copy", wait=1)["passed"]
    assert (api.get(COPY)["state"], on_target()) == ("paused", [1])
    assert api.post(f"{COPY}/resume")["paused"] is False
    api.catch_up("copy")
    assert on_target() == [1, 2]

    assert api.refusal("DELETE", f"{EXAMPLE}/consumers/copy").status == 409
    plan = api.delete(COPY, dry_run=True)
    assert (plan["removed"], bool(plan["losses"])) == (False, True)
    assert api.get(COPY)["properties"] == changed
    assert api.delete(COPY)["removed"] is True
    assert api.refusal("GET", COPY).status == 404
    shown = api.get(EXAMPLE)
    assert (shown["properties"], [each["name"] for each in shown["consumers"]]) == (keys, ["1001"])

    client.ack(open_batch.id)
    assert ids(open_batch.entries + client.read_to_id(2)) == [1, 2]

    insert(mysql, 3)
    api.put(COPY, properties={**copy_keys(target), "allowExistingRows": True})
    api.catch_up("copy")
    assert on_target() == [1, 2, 3]


def test_an_output_whose_keys_vanish_keeps_its_cursor(api, keys, mysql, copied):
    api.deploy(keys)
    assert api.get(COPY)["output"]["leftover"] is True
    insert(mysql, 1)
    api.post(f"{EXAMPLE}/revisions/1/restore")
    api.catch_up("copy")
    assert (copied(), api.get(COPY)["output"]["leftover"]) == ([1], False)

    api.deploy(keys)
    assert api.delete(COPY)["removed"] is True
    assert api.get(f"{EXAMPLE}/outputs") == {"outputs": []}


@exercises("listStatements", "approveStatement", "skipStatement")
def test_held_ddl_is_approved_or_skipped(api, mysql, target, copied):
    def hold(statement):
        mysql.sql(statement)

        def find():
            listed = api.get(f"{COPY}/statements")["statements"]
            return [each for each in listed if each["held"] and each["statement"] == statement]

        (held,) = wait_until(find, "the statement to be held")
        api.wait_for(COPY, state="blocked", cause="held_ddl")
        return held

    insert(mysql, 1)
    held = hold("TRUNCATE TABLE t")
    assert api.get(EXAMPLE)["state"] == "serving"
    assert not api.passed("copy")["passed"]
    assert api.refusal("POST", f"{COPY}/statements/{'0' * 12}/approve", {}).status == 404
    assert api.post(f"{COPY}/statements/{held['id']}/skip")["statement"] == held["statement"]
    api.catch_up("copy")
    assert copied() == [1]

    held = hold("ALTER TABLE t DROP v")
    assert f"{mysql.database}.t.v" in held["reason"]
    api.post(f"{COPY}/statements/{held['id']}/approve")
    api.catch_up("copy")
    assert target.sql(f"SELECT * FROM {mysql.database}.t") == [(1,)]
    assert api.get(f"{COPY}/statements") == {"statements": []}


@exercises("listRows", "setRowAside", "discardRow", "retryRows")
def test_rows_are_set_aside_discarded_and_retried(api, mysql, target, copied):
    def set_aside(number):
        def find():
            row = api.get(f"{COPY}/rows")["blocking"]
            return row if row and row["key"] == f"id={number}" else None

        mysql.sql("INSERT INTO t VALUES (%s, 'too long')", number)
        return api.post(f"{COPY}/rows/{wait_until(find, 'a blocking row')['id']}/set-aside")["id"]

    def listed():
        return [row["id"] for row in api.get(f"{COPY}/rows")["setAside"]]

    target.sql(f"ALTER TABLE {mysql.database}.t ADD CHECK (LENGTH(v) < 4)")
    rows = [set_aside(1), set_aside(2)]
    insert(mysql, 3)
    end = mysql.position()
    api.wait_for(COPY, file=end.file, offset=end.offset)
    assert (copied(), listed()) == ([3], rows)
    assert not api.passed("copy")["passed"]

    assert api.delete(f"{COPY}/rows/{rows[0]}")["key"] == "id=1"
    target.sql(f"ALTER TABLE {mysql.database}.t DROP CHECK t_chk_1")
    assert api.post(f"{COPY}/retry")["rows"] == 1
    api.catch_up("copy")
    assert (copied(), listed()) == ([2, 3], [])


# Cursors and snapshots.


@exercises("getCursor", "moveCursor", "removeConsumer")
def test_a_move_says_first_what_it_replays_or_skips(api, server, either_mysql):
    mysql, path = either_mysql, f"{CLIENT}/cursor"
    api.deploy(source_keys(mysql, mysql.database))
    client = server.subscribe()
    insert(mysql, 1)
    middle = mysql.position()
    second = mysql.next_second()
    mysql.sql_at(second, "INSERT INTO t VALUES (2, 'a')")
    end = mysql.position()
    client.read_to_id(2)
    api.catch_up(1001)
    stored = api.get(path)
    assert (shown_place(stored["position"]), stored["previous"]) == (place(end), None)

    plan = api.post(path, position=place(middle), dryRun=True)
    assert (plan["moved"], plan["maySkip"]) == (False, False)
    assert (plan["from"], shown_place(plan["to"])) == (stored["position"], place(middle))
    assert plan["to"]["time"] <= plan["from"]["time"] == second
    assert (plan["replays"] != "nothing", plan["skips"]) == (True, "nothing")
    if mysql.gtids:
        assert (
            mysql.value("SELECT GTID_SUBTRACT(%s, %s)", end.gtids, middle.gtids) in plan["replays"]
        )
    assert api.get(path) == stored

    assert api.post(path, position=place(middle))["moved"] is True
    server.wait_for_log("client 1001 was given another cursor")
    assert api.get(path)["previous"] == stored["position"]
    assert ids(server.subscribe().read_to_id(2, ack=False)) == [2]

    plan = api.post(path, position="previous", dryRun=True, confirm=True)
    assert (plan["moved"], plan["maySkip"]) == (False, True)
    assert (plan["replays"], plan["skips"] != "nothing") == ("nothing", True)
    assert api.refusal("POST", path, {"position": "previous"}).status == 409
    assert shown_place(api.get(path)["position"]) == place(middle)
    assert api.post(path, position="previous", confirm=True)["moved"] is True
    assert shown_place(api.get(path)["position"]) == place(end)

    assert api.delete(CLIENT, dry_run=True)["removed"] is False
    assert api.get(path)["position"]
    assert api.delete(CLIENT)["removed"] is True
    assert api.get(EXAMPLE)["consumers"] == []
    assert api.refusal("DELETE", CLIENT).status == 404


@exercises("hasPassed")
def test_passed_goes_by_what_is_acknowledged(api, server, either_mysql):
    mysql, path = either_mysql, f"{CLIENT}/passed"
    api.deploy(source_keys(mysql, mysql.database))
    client = server.subscribe()
    insert(mysql, 1)
    first = mysql.position()
    client.read_to_id(1)
    between = datetime.fromtimestamp(mysql.next_second(), UTC).isoformat(" ")
    insert(mysql, 2)
    second = mysql.position()
    client.read_to_id(2, ack=False)

    for spell in [place] + ([lambda position: position.gtids] if mysql.gtids else []):
        assert api.get(path, position=spell(first), wait=int(PATIENCE))["passed"]
        answer = api.get(path, position=spell(second))
        assert (answer["passed"], shown_place(answer["cursor"])) == (False, place(first))
        assert answer["reason"]
    assert api.get(path, position=between)["passed"]
    answer = api.get(path, position="now", wait=1)
    assert (answer["passed"], shown_place(answer["position"])) == (False, place(second))
    assert answer["position"]["gtids"] == (second.gtids or None)

    # Neither filtered changes nor a new binlog file keep a consumer from passing the present.
    mysql.sql(f"CREATE DATABASE beside_{mysql.database}")
    mysql.rotate_binlog()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.catch_up, 1001)
        client.rollback()
        client.read_to_id(2)
        waiting.result()
    assert api.refusal("GET", f"{EXAMPLE}/consumers/nobody/passed?position=now").status == 404


def test_a_wait_does_not_hold_up_a_stop(api, server, keys, mysql):
    api.deploy(keys)
    server.subscribe()
    insert(mysql, 1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.send, "GET", f"{CLIENT}/passed?position=now&wait=300")
        assert not api.passed(1001, wait=1)["passed"]
        server.stop()
        with contextlib.suppress(ConnectionError):
            assert not waiting.result().body.get("passed")


@exercises("startSnapshot", "getSnapshot", "pauseSnapshot", "resumeSnapshot", "cancelSnapshot")
def test_snapshots_are_started_paused_resumed_and_cancelled(api, server, keys, mysql):
    def wait_for(state):
        wait_until(lambda: api.get(path)["snapshot"]["state"] == state, f"the state {state}")

    path = f"{CLIENT}/snapshot"
    insert(mysql, 1, 2, 3)
    api.deploy(keys)
    client = server.subscribe()
    api.catch_up(1001)
    assert api.get(path) == {"snapshot": None}
    assert api.refusal("POST", f"{path}/pause", {}).status == 409

    assert api.post(path, tables=keys[FILTER], where="id > 1", rate=1000)["tables"] == 1
    assert api.refusal("POST", path, {"tables": keys[FILTER]}).status == 409
    assert api.post(f"{path}/pause")["snapshot"]["state"] == "paused"
    answer = api.passed(1001)
    assert (answer["passed"], "snapshot" in answer["reason"]) == (False, True)
    api.post(f"{path}/resume", rate=0)
    assert ids(client.read_to_id(3)) == [2, 3]
    wait_for("done")
    assert api.get(path)["snapshot"]["rows"] == 2

    api.post(path, tables=keys[FILTER])
    api.post(f"{path}/cancel")
    wait_for("cancelled")
