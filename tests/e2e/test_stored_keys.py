"""Snapshots and repairs store no readable row value with the cursors, and still go on anywhere."""

import json

from harness.client import rows
from harness.loaded import read_to_state, stored_progress
from harness.mysql import PASSWORD, USER

SECRET = "Zq-private"
KEYS = [f"{SECRET}-{n:03}" for n in range(200)]


def fill(mysql):
    mysql.sql("CREATE TABLE k (k VARCHAR(30) PRIMARY KEY)")
    mysql.sql("INSERT INTO k VALUES " + ",".join(f"('{key}')" for key in KEYS))


def keys_in(entries):
    return [row["k"] for row in rows(entries) if "k" in row]


def require_unreadable(stored):
    assert SECRET not in stored
    assert SECRET.encode().hex() not in stored


def all_below(keeper, path):
    children = (all_below(keeper, f"{path}/{name}") for name in keeper.get_children(path))
    return (keeper.get(path)[0] or b"").decode() + "".join(children)


def test_a_snapshot_with_a_condition_goes_on_at_another_node(mysql, cluster):
    fill(mysql)
    first, second = cluster.start_leader(), cluster.start_standby()
    client = first.subscribe()
    where = f"k <> '{KEYS[150]}'"
    first.succeed("snapshot", "--tables", rf"{mysql.database}\.k", "--where", where, "--rate", "10")
    seen = keys_in(client.read_until(lambda entry: {"k": KEYS[2]} in entry.after))
    first.stop()
    assert cluster.read("1001/cursor")["millrace"]["snapshot"]["encryptedKey"]
    cluster.wait_for_leader(second)
    require_unreadable(all_below(cluster.keeper, cluster.chroot))
    second.succeed("snapshot", "resume", "--rate", "0")
    seen += keys_in(read_to_state(second, second.subscribe()))
    assert seen == KEYS[:150] + KEYS[151:]


def test_a_repair_waits_unreadable_for_its_server(mysql, target, server):
    fill(mysql)
    target.sql(f"CREATE DATABASE IF NOT EXISTS {mysql.database}")
    target.sql(f"CREATE TABLE {mysql.database}.k (k VARCHAR(30) PRIMARY KEY)")
    server.configure(mysql).start().subscribe()
    server.stop()
    source, copy = (f"mysql://{USER}:{PASSWORD}@{each.address}" for each in (mysql, target))
    tables = ("--tables", rf"{mysql.database}\.k")
    result = server.command(
        "verify", "--source", source, "--target", copy, *tables, "--repair", "--wait", "1"
    )
    assert "That order stays" in result.stderr
    require_unreadable(server.meta_file().read_text("utf-8"))
    assert keys_in(read_to_state(server, server.start().subscribe())) == KEYS


def test_what_version_1_stored_is_encrypted_and_goes_on(mysql, server):
    fill(mysql)
    client = server.configure(mysql).start().subscribe()
    server.succeed("snapshot", "--tables", rf"{mysql.database}\.k", "--rate", "10")
    client.read_until(lambda entry: entry.after)
    server.succeed("snapshot", "pause")
    server.stop()
    record = json.loads(server.meta_file().read_text("utf-8"))
    (consumer,) = record["clientDatas"]
    consumer["millrace"]["snapshot"]["where"] = f"k <> '{KEYS[150]}'"
    progress = consumer["cursor"]["millrace"]["snapshot"]
    del progress["encryptedKey"]
    progress["lastKey"] = (chr(len(KEYS[99])) + KEYS[99]).encode().hex()
    progress["problem"] = f"MySQL error 1064: near '{KEYS[99]}'"
    server.meta_file().write_text(json.dumps(record), "utf-8")

    server.start()
    require_unreadable(server.meta_file().read_text("utf-8"))
    server.succeed("snapshot", "resume", "--rate", "0")
    assert keys_in(read_to_state(server, server.subscribe())) == KEYS[100:150] + KEYS[151:]


def test_an_error_that_quotes_a_row_is_neither_stored_nor_logged(mysql, server):
    fill(mysql)
    client = server.configure(mysql).start().subscribe()
    server.succeed("snapshot", "--tables", rf"{mysql.database}\.k", "--where", "UUID_TO_BIN(k)")
    read_to_state(server, client, "held")
    assert "MySQL error 1411" in stored_progress(server)["problem"]
    require_unreadable(server.meta_file().read_text("utf-8") + server.log)
