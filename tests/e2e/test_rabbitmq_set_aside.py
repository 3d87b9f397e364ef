"""Rows that are too large for a broker are set aside, and come with a retry."""

import itertools

import pytest
from set_aside import KEY_TABLES, NAME, Output, create_key_tables, fill_key_tables

from harness import wire
from harness.admin import enable_admin
from harness.outputs import broker_output, named
from harness.process import wait_until
from harness.rabbit import Rabbit

LARGE = "REPEAT('x', 5000)"
_queue_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def broker():
    with Rabbit() as rabbit:
        yield rabbit


@pytest.fixture
def publish(broker, mysql, server):
    """Starts an output with these keys. Its `news` gives the records since the last call."""

    def start(keys, source=None):
        queue = f"queue{next(_queue_numbers)}"
        broker.create_topic(queue)
        keys = broker_output(broker, queue) | {"message.limit": 4000} | keys
        own = {"filter.regex": rf"{mysql.database}\..*", **(source or {})}
        server.configure(mysql, own | named({NAME: keys}))
        output = Output(enable_admin(server))
        server.start()
        seen = 0

        def news():
            nonlocal seen
            output.wait_for_cursor(mysql)
            records = broker.read(queue)[seen:]
            seen += len(records)
            return records

        output.news = news
        return output

    return start


def changes(records):
    """The type, the table and the row of each flat change."""
    messages = [record.flat for record in records]
    return [(each["type"], each["table"], row) for each in messages for row in each["data"] or [{}]]


def protobuf_changes(records):
    """The type and the id of each change."""
    found = []
    for record in records:
        for body in wire.Messages.FromString(wire.Packet.FromString(record.body).body).messages:
            change = wire.RowChange.FromString(wire.Entry.FromString(body).storeValue)
            kind = wire.enum_name("EventType", change.eventType)
            found += [(kind, (r.afterColumns or r.beforeColumns)[0].value) for r in change.rowDatas]
    return found


def test_a_loaded_row_and_a_logged_one_block_until_they_are_set_aside(mysql, publish):
    mysql.sql(f"INSERT INTO t VALUES (1, 'a'), (2, {LARGE}), (3, 'a')")
    output = publish({"format": "canal-protobuf", "snapshot": "initial"})
    row = output.set_aside()
    assert (row["table"], row["key"], row["position"]) == ("t", "id=2", "snapshot")
    assert "message.limit" in row["reason"]
    snapshot = f"/destinations/example/consumers/{NAME}/snapshot"
    wait_until(lambda: output.api.get(snapshot)["snapshot"]["state"] == "done", "the load ended")
    mysql.sql(f"INSERT INTO t VALUES (4, 'a'), (5, {LARGE}), (6, 'a')")
    row = output.set_aside()
    assert row["key"] == "id=5"
    assert row["position"].startswith(mysql.position().file)
    mysql.sql("DELETE FROM t WHERE id = 2; UPDATE t SET id = 7, v = 'a' WHERE id = 5")
    assert set(protobuf_changes(output.news())) == {("INSERT", n) for n in "1346"}

    assert output.retry() == []
    assert sorted(protobuf_changes(output.news())) == [
        ("DELETE", "2"),
        ("DELETE", "5"),
        ("INSERT", "7"),
    ]


def test_every_kind_of_key_is_found_again(mysql, publish):
    create_key_tables(mysql)
    output = publish({"onBadRow": "setAside"}, {"millrace.instance.timezone": "Europe/Berlin"})
    fill_key_tables(mysql)
    first = changes(output.news())
    mysql.sql("SET sql_mode = 'ALLOW_INVALID_DATES'")
    for names in KEY_TABLES:
        tables = [f"k_{name}" for name in names]
        for table in tables:
            mysql.sql(f"UPDATE {table} SET v = {LARGE}; DELETE FROM {table} WHERE n = 2")
            mysql.sql(f"UPDATE {table} SET v = 'first'")
        assert output.news() == []
        assert output.retry() == []
        expected = [
            ("DELETE", table, {name: row[name] for name in row if name not in ("n", "v")})
            if row["n"] == "2"
            else (kind, table, row)
            for kind, table, row in first
            if table in tables
        ]
        assert sorted(changes(output.news()), key=str) == sorted(expected, key=str)


def test_without_a_usable_key_the_whole_table_is_replaced(mysql, server, publish):
    mysql.sql("CREATE TABLE heap (id TEXT, v TEXT); CREATE TABLE masked (id CHAR(9) KEY, v TEXT)")
    masks = {"millrace.instance.mask": f"{mysql.database}.masked:id=prefix(2)"}
    output = publish({"onBadRow": "setAside"}, masks)
    for table in ("heap", "masked"):
        mysql.sql(f"INSERT INTO {table} VALUES ('1-private', {LARGE}), ('22', 'a')")
    assert len(changes(output.news())) == 2
    assert [(row["table"], row["key"]) for row in output.listed()] == [
        ("heap", ""),
        ("masked", "id=1-"),
    ]
    mysql.sql("UPDATE heap SET v = 'a'; UPDATE masked SET v = 'a'")
    output.news()
    assert output.retry() == []
    sent = changes(output.news())
    for table, key in [("heap", "1-private"), ("masked", "1-")]:
        assert [(kind, row.get("id")) for kind, name, row in sent if name == table] == [
            ("TRUNCATE", None),
            ("INSERT", key),
            ("INSERT", "22"),
        ]
    assert "private" not in server.log + server.meta_file().read_text()
