"""Snapshots, initial and on demand."""

from harness.client import ids, kinds

INITIAL = {"millrace.instance.snapshot": "initial"}


def test_an_initial_snapshot_comes_in_key_order(either_mysql, server):
    mysql = either_mysql
    mysql.sql("INSERT INTO t VALUES " + ",".join(f"({n}, 'v{n}')" for n in range(1, 3001)))
    keys = {"filter.regex": rf"{mysql.database}\..*", **INITIAL}
    client = server.configure(mysql, keys).start().subscribe()
    entries = client.read_to_id(3000)
    assert ids(entries) == list(range(1, 3001))
    assert kinds(entries)[:3] == ["BEGIN", "INSERT", "END"]
    server.process.wait_for(lambda: "done: 3000" in server.succeed("snapshot", "status"), "done")

    server.succeed("snapshot", "example", "--tables", ".*", "--where", "id % 1000 = 7")
    assert ids(client.read_to_id(2007)) == [7, 1007, 2007]
