"""The procedures of docs/runbook.md."""

import re
import shutil
import sqlite3

from harness.client import ids, rows
from harness.paths import ROOT
from harness.process import scratch_folder
from harness.server import millrace


def compare(old, new, count):
    servers = ("--canal", old.address, "--server", new.address)
    return millrace("compare", *servers, "--destination", "example", "--rows", str(count))


def test_compare_passes_over_an_earlier_start(mysql, new_server):
    old = new_server().configure(mysql).start()
    mysql.sql("INSERT INTO t VALUES (1, 'before the other started')")
    new = new_server().configure(mysql).start()
    mysql.sql("INSERT INTO t VALUES (2, 'a'), (3, NULL); UPDATE t SET v = 'b'; DELETE FROM t")
    result = compare(old, new, 8)
    assert (result.returncode, result.stdout) == (0, "Compared 8 rows, and all are equal.\n")


def test_compare_names_columns_and_tables_but_no_values(mysql, new_server):
    db = mysql.database
    mysql.sql("CREATE TABLE u LIKE t; CREATE TABLE w LIKE t")
    keys = {"filter.black.regex": rf"{db}\.u", "millrace.instance.mask": f"{db}.t:v=null"}
    old = new_server().configure(mysql, keys).start()
    new = new_server().configure(mysql, {"filter.black.regex": rf"{db}\.w"}).start()
    mysql.sql(
        "INSERT INTO t VALUES (1, 'private'), (2, ''); INSERT INTO u VALUES (1, 'private');"
        "INSERT INTO w VALUES (1, 'private'); INSERT INTO t VALUES (3, NULL)"
    )
    result = compare(old, new, 3)
    assert result.returncode == 1
    assert re.sub(r", first at \S+", "", result.stdout).splitlines() == [
        f"{db}.t.v: differs in 2 rows",
        f"{db}.u: only Millrace has it, in 1 row",
        f"{db}.w: only Canal has it, in 1 row",
        "Compared 3 rows.",
    ]


def change_twice(mysql):
    mysql.sql("INSERT INTO t VALUES (2, 'b'); ALTER TABLE t RENAME COLUMN v TO w")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    return [{"id": "2", "v": "b"}, {"id": "3", "w": "c"}]


def test_a_backup_of_one_node_is_restored(mysql, server):
    client = server.configure(mysql).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    server.wait_for_cursor(mysql.position())
    folder, backup = server.meta_file().parent, scratch_folder("backup")
    shutil.copy(server.meta_file(), backup)
    later = change_twice(mysql)
    client.read_to_id(3)
    name = "schema-history.db"
    sqlite3.connect(folder / name).backup(sqlite3.connect(backup / name))
    server.stop()

    for file in folder.glob(f"{name}*"):
        file.unlink()
    for file in (name, "meta.dat"):
        shutil.copy(backup / file, folder)
    assert rows(server.start().subscribe().read_to_id(3)) == later


def test_cursors_that_zookeeper_has_lost_are_set_again(cluster, mysql):
    node = cluster.start_leader()
    client = node.subscribe(r".*\.t")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    kept = mysql.position()
    later = change_twice(mysql)
    client.read_to_id(3)
    node.stop()
    cluster.keeper.delete(cluster.path(), recursive=True)

    node.succeed("cursor", "set", f"{kept.file}:{kept.offset}", "--client-id", "1001", "--yes")
    assert rows(node.start().subscribe(r".*\.t").read_to_id(3)) == later


def test_a_retired_name_can_be_used_again(cluster, mysql):
    node = cluster.configure()
    node.add_keys({f"canal.instance.{k}": v for k, v in cluster.tsdb.settings().items()})
    node.start().subscribe(r".*\.t")
    node.stop()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    shutil.move(node.conf / "example", kept := scratch_folder("retired") / "example")
    node.add_keys({"canal.destinations": ""})
    assert node.command("destination", "remove", "example").returncode == 1
    assert cluster.tsdb.versions()
    node.succeed("destination", "remove", "example", "--yes")
    assert not cluster.tsdb.versions()
    assert not cluster.keeper.exists(cluster.path())

    shutil.move(kept, node.conf / "example")
    node.add_keys({"canal.destinations": "example"})
    client = node.start().subscribe(r".*\.t")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]


def test_each_cause_has_a_section():
    names = re.search(r"NamesOf\(Cause.*?\{(.*?)\}", (ROOT / "base/error.h").read_text(), re.S)[1]
    sections = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M)
    assert sorted(sections) == sorted(re.findall(r'"(\w+)"', names))
