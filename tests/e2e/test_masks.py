"""Masked columns: what each mask gives, where else a value could show, and renames."""

import hmac
import re

import pytest

from harness.client import Client, ids, kinds, rows
from harness.loaded import INITIAL

KEY = "a-key-of-twenty-chars"
SECRET = "Zq-4711-private"


def hashed(text):
    return hmac.new(KEY.encode(), text.encode(), "sha256").hexdigest()


def masks(mysql, *rules):
    """The keys for rules on tables of the test's database."""
    return {
        "millrace.instance.mask": ", ".join(f"{mysql.database}.{rule}" for rule in rules),
        "millrace.instance.mask.secret": KEY,
    }


def future(mysql, table):
    return {"millrace.instance.mask.future": f"{mysql.database}.{table}"}


@pytest.fixture(autouse=True)
def nothing_shows_the_secret(monkeypatch, server):
    """Checks every packet that any client receives, and the log of `server`."""
    receive = Client.receive

    def checked(client, packet_type):
        body = receive(client, packet_type)
        assert SECRET.encode() not in body
        return body

    monkeypatch.setattr(Client, "receive", checked)
    yield
    assert SECRET not in server.log
    assert KEY not in server.log


@pytest.fixture
def masked(mysql, server):
    """Starts the server with rules, and gives a client."""

    def start(*rules, keys=None):
        return server.configure(mysql, masks(mysql, *rules) | (keys or {})).start().subscribe()

    return start


def test_each_mask_on_each_type(mysql, masked):
    # A type, a literal, and the value's text.
    types = [
        ("VARCHAR(30)", f"'{SECRET}'", SECRET),
        ("TEXT CHARSET utf8mb4", "'é😀漢字'", "é😀漢字"),
        ("VARCHAR(9) CHARSET gbk", "'漢字文本'", "漢字文本"),
        ("VARBINARY(9)", "x'ff80c300'", "\xff\x80\xc3\x00"),
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("DECIMAL(8,2)", "-1234.5", "-1234.50"),
        ("DATE", "'1984-02-03'", "1984-02-03"),
        ("CHAR(5)", "''", ""),
        ("INT", "NULL", None),
    ]
    results = {"null": lambda _: None, "hash": hashed, "prefix(3)": lambda text: text[:3]}
    columns = {
        f"{mask[0]}{number}": (mask, *each) for mask in results for number, each in enumerate(types)
    }
    definitions = ", ".join(f"{name} {each[1]}" for name, each in columns.items())
    mysql.sql(f"CREATE TABLE m (id INT PRIMARY KEY, {definitions})")
    client = masked("M:" + "/".join(f"{name.upper()}={each[0]}" for name, each in columns.items()))
    mysql.sql(f"INSERT INTO m VALUES (1, {', '.join(each[2] for each in columns.values())})")
    mysql.sql("UPDATE m SET id = 2; DELETE FROM m; INSERT INTO t VALUES (3, 'open')")

    insert, update, delete, other = (e for e in client.read_to_id(3) if e.before or e.after)
    expected = {
        name: None if text is None else results[mask](text)
        for name, (mask, _, _, text) in columns.items()
    }
    assert insert.after == update.before == [{"id": "1", **expected}]
    assert update.after == delete.before == [{"id": "2", **expected}]
    assert other.after == [{"id": "3", "v": "open"}]
    shown = {c.name: (c.mysqlType, c.sqlType) for c in insert.change.rowDatas[0].afterColumns}
    assert shown["h3"] == shown["h4"] == ("varchar(64)", 12)
    assert shown["p4"] == ("varchar(3)", 12)
    assert shown["p3"] == ("varbinary(9)", 2004)


def test_updated_tells_of_the_real_value(mysql, masked):
    mysql.sql("CREATE TABLE m (id INT PRIMARY KEY, a TEXT, b TEXT, c TEXT)")
    mysql.sql("INSERT INTO m VALUES (1, 'old', 'same-old', 'kept')")
    client = masked("m:a=null/b=prefix(4)/c=hash")
    mysql.sql("UPDATE m SET a = 'new', b = 'same-new'")
    (update,) = (entry for entry in client.read_to_id(1) if entry.after)
    assert update.before == update.after
    assert [c.name for c in update.change.rowDatas[0].afterColumns if c.updated] == ["a", "b"]


def test_partial_json_and_minimal_images(mysql, masked):
    mysql.sql("CREATE TABLE m (id INT PRIMARY KEY, h JSON, p JSON, v TEXT)")
    document = f'{{"a": "{"x" * 90}", "b": "{"y" * 20}"}}'
    mysql.sql("INSERT INTO m VALUES (1, %s, %s, ''), (2, %s, %s, '')", *[document] * 4)
    client = masked("m:h=hash/p=prefix(80)/v=hash")
    changes = ", ".join(f"{name} = JSON_REPLACE({name}, '$.b', '{SECRET}')" for name in "hp")
    mysql.sql(
        f"SET binlog_row_value_options = PARTIAL_JSON; UPDATE m SET {changes} WHERE id = 1;"
        f"SET binlog_row_image = MINIMAL; UPDATE m SET {changes} WHERE id = 2;"
        f"UPDATE m SET v = '{SECRET}' WHERE id = 2;"
        "SET binlog_row_value_options = DEFAULT, binlog_row_image = DEFAULT;"
        "INSERT INTO t VALUES (3, '')"
    )
    whole, unknown, minimal, _ = rows(client.read_to_id(3))
    assert whole["h"] == hashed(document.replace("y" * 20, SECRET))
    assert whole["p"] == document[:80]
    assert unknown == {"h": None, "p": None}
    assert minimal == {"v": hashed(SECRET)}


@pytest.mark.parametrize("excluded", ["", r".*\.m"])
def test_rows_query_text_is_withheld(mysql, masked, excluded):
    mysql.sql("CREATE TABLE m LIKE t; INSERT INTO t VALUES (1, '')")
    client = masked("m:v=null", keys={"filter.black.regex": excluded})
    mysql.sql(
        f"SET binlog_rows_query_log_events = ON; INSERT INTO m VALUES (1, '{SECRET}');"
        f"UPDATE t STRAIGHT_JOIN m USING (id) SET t.v = 'a', m.v = '{SECRET}!';"
        f"UPDATE m STRAIGHT_JOIN t USING (id) SET t.v = 'b', m.v = '{SECRET}?';"
        f"UPDATE t SET v = 'c' WHERE id IN (SELECT id FROM m WHERE v = '{SECRET}?');"
        "INSERT INTO t VALUES (2, 'open'); SET binlog_rows_query_log_events = OFF"
    )
    texts = [entry.change.sql for entry in client.read_to_id(2) if entry.kind == "QUERY"]
    assert texts == ["INSERT INTO t VALUES (2, 'open')"]


@pytest.mark.parametrize(
    "statement",
    [f"INSERT INTO t VALUES (2, '{SECRET}')", f"CREATE TABLE m SELECT '{SECRET}' AS v"],
    ids=["insert", "create"],
)
def test_a_statement_stops_the_stream(mysql, masked, statement):
    mysql.sql("CREATE TABLE other LIKE t")
    keys = {"millrace.instance.statement.text": "true", **future(mysql, "m")}
    client = masked("t:v=null", "m:v=null", keys=keys)
    mysql.sql(
        f"SET binlog_format = STATEMENT; INSERT INTO other VALUES (1, 'open'); {statement};"
        "SET binlog_format = ROW"
    )
    entries, reason = client.read_to_refusal()
    assert kinds(entries) == ["BEGIN", "INSERT", "END"]
    assert "may hold masked values" in reason
    assert SECRET not in reason


def test_xa_across_a_restart(mysql, server, masked):
    client = masked("t:v=hash")
    with mysql.connect() as other, other.cursor() as session:
        for each in ("START 'x'", None, "END 'x'", "PREPARE 'x'"):
            insert = f"INSERT INTO {mysql.database}.t VALUES (2, '{SECRET}')"
            session.execute(f"XA {each}" if each else insert)
        mysql.sql("INSERT INTO t VALUES (1, NULL)")
        assert ids(client.read_to_id(1)) == [1]
        client = server.restart().subscribe()
        session.execute("XA COMMIT 'x'")
    assert rows(client.read_to_id(2)) == [{"id": "2", "v": hashed(SECRET)}]


# DDL, and the table and column that then hold what t.v held.
RENAMES = {
    "change": ("ALTER TABLE t CHANGE v w TEXT", "t", "w"),
    "both": ("ALTER TABLE t RENAME COLUMN v TO `to`, RENAME TO u", "u", "to"),
    "columns swap": (
        "ALTER TABLE t ADD w TEXT; ALTER TABLE t RENAME COLUMN v TO w, RENAME COLUMN w TO v",
        "t",
        "w",
    ),
    "tables swap": (
        "CREATE TABLE u (id INT, v TEXT); INSERT INTO u VALUES (0, '');"
        "RENAME TABLE t TO x, u TO t, x TO u",
        "u",
        "v",
    ),
    "like": ("CREATE TABLE u LIKE t", "u", "v"),
    "exchange": (
        "CREATE TABLE u (id INT PRIMARY KEY, v LONGTEXT); INSERT INTO u VALUES (0, '');"
        "ALTER TABLE t PARTITION BY HASH (id); ALTER TABLE t EXCHANGE PARTITION p0 WITH TABLE u",
        "u",
        "v",
    ),
    "gh-ost": (
        "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho CHANGE v w TEXT;"
        f"INSERT INTO _t_gho VALUES (0, '{SECRET}'); RENAME TABLE t TO _t_del, _t_gho TO t",
        "t",
        "w",
    ),
    "pt-osc": (
        "CREATE TABLE _t_new (id INT PRIMARY KEY, v TEXT); ALTER TABLE _t_new CHANGE v w TEXT;"
        f"INSERT INTO _t_new VALUES (0, '{SECRET}'); RENAME TABLE t TO _t_old, _t_new TO t",
        "t",
        "w",
    ),
}


@pytest.mark.parametrize("name", RENAMES)
def test_a_mask_follows_renames_and_outlives_a_crash(mysql, server, masked, name):
    ddl, table, column = RENAMES[name]
    insert = f"INSERT INTO {table} (id, `{column}`) VALUES (%s, '{SECRET}')"
    client = masked("t:v=hash")
    mysql.sql(ddl)
    mysql.sql(insert, 1)
    assert rows(client.read_to_id(1))[-1][column] == hashed(SECRET)
    server.wait_for_cursor(mysql.position())
    server.kill()
    mysql.sql(insert, 2)
    assert rows(server.start().subscribe().read_to_id(2))[-1][column] == hashed(SECRET)
    assert "each names a column" in server.command("check").stdout


def test_consumers_before_and_after_a_rename(mysql, server):
    server.configure(mysql, masks(mysql, "t:v=hash")).start().subscribe().unsubscribe()
    server.stop()  # So that no stream reads the rename before the second consumer comes.
    mysql.sql(f"INSERT INTO t VALUES (1, '{SECRET}'); ALTER TABLE t CHANGE v w TEXT")
    late = server.start().subscribe(client_id=7)
    mysql.sql(f"INSERT INTO t VALUES (2, '{SECRET}')")
    new = {"id": "2", "w": hashed(SECRET)}
    assert rows(late.read_to_id(2)) == [new]
    assert rows(server.subscribe().read_to_id(2)) == [{"id": "1", "v": hashed(SECRET)}, new]


def test_a_cursor_jumps_over_a_rename(either_mysql, server):
    mysql = either_mysql
    server.configure(mysql, masks(mysql, "t:v=null")).start().subscribe()
    server.stop()
    mysql.sql("ALTER TABLE t CHANGE v w TEXT; RENAME TABLE t TO u")
    server.succeed("cursor", "set", "now", "--yes")
    mysql.sql(f"INSERT INTO u VALUES (1, '{SECRET}')")
    assert rows(server.start().subscribe().read_to_id(1)) == [{"id": "1", "w": None}]


def test_a_takeover_keeps_a_renamed_column_masked(mysql, cluster):
    keys = masks(mysql, "t:v=hash")
    first, second = cluster.start_leader(instance=keys), cluster.start_standby(instance=keys)
    client = first.subscribe()
    mysql.sql(f"ALTER TABLE t CHANGE v w TEXT, RENAME u; INSERT INTO u VALUES (1, '{SECRET}')")
    client.read_to_id(1)
    first.stop()
    mysql.sql(f"INSERT INTO u VALUES (2, '{SECRET}')")
    cluster.wait_for_leader(second)
    assert rows(second.subscribe().read_to_id(2)) == [{"id": "2", "w": hashed(SECRET)}]
    assert not any(text in first.log + second.log for text in (SECRET, KEY))


def test_a_rule_that_never_matched_blocks_until_it_is_corrected(mysql, server):
    mysql.sql(f"INSERT INTO t VALUES (1, '{SECRET}'); CREATE VIEW seen AS SELECT v FROM t")
    keys = {"filter.regex": rf"{mysql.database}\..*", **INITIAL}
    server.configure(mysql, masks(mysql, "t:id=hash/typo=null", "seen:v=null") | keys)
    reason = f"the source has no column {mysql.database}.seen:v, {mysql.database}.t:typo;"
    result = server.command("check")
    assert result.returncode == 1
    assert reason in result.stdout
    assert KEY not in result.stdout + result.stderr
    server.launch().wait_for_log("the source has no column")
    mysql.sql(f"INSERT INTO t VALUES (2, '{SECRET}'); DELETE FROM t WHERE id = 2")
    entries, refusal = server.read_to_refusal()
    assert not entries
    assert reason in refusal

    server.stop()
    client = server.configure(mysql, masks(mysql, "t:v=null") | keys).start().subscribe()
    assert rows(client.read_to_id(1)) == [{"id": "2", "v": None}, {"id": "1", "v": None}]


def test_a_misspelt_rule_blocks_a_stream_that_has_a_cursor(mysql, cluster):
    node = cluster.start_leader()
    node.subscribe()
    node.stop()
    mysql.sql(f"INSERT INTO t VALUES (1, '{SECRET}')")
    node.configure(mysql, cluster.tsdb.settings() | masks(mysql, "tt:v=null")).launch()
    assert f"no column {mysql.database}.tt:v;" in cluster.wait_for(state="blocked")["reason"]
    assert not node.read_to_refusal()[0]


def test_a_dropped_column_blocks_neither_a_restart_nor_a_takeover(mysql, cluster):
    keys = masks(mysql, "t:v=hash")
    first, second = cluster.start_leader(instance=keys), cluster.start_standby(instance=keys)
    client = first.subscribe()
    mysql.sql("ALTER TABLE t DROP v; INSERT INTO t VALUES (1)")
    client.read_to_id(1)
    first.stop()
    cluster.wait_for_leader(second)
    mysql.sql("INSERT INTO t VALUES (2)")
    assert ids(second.subscribe().read_to_id(2)) == [2]
    assert "warn  masks: the source has no column" in second.succeed("check")
    mysql.sql("ALTER TABLE t ADD v TEXT")
    client = second.restart().subscribe()
    mysql.sql(f"INSERT INTO t VALUES (3, '{SECRET}')")
    assert rows(client.read_to_id(3)) == [{"id": "3", "v": hashed(SECRET)}]


@pytest.mark.parametrize("key", ["millrace.instance.masks", "canal.instance.mask"])
def test_a_misspelt_key_is_an_error(mysql, server, key):
    result = server.configure(mysql, {key: f"{mysql.database}.t:v=null"}).command("serve")
    assert result.returncode == 2
    assert "masks nothing; write millrace.instance.mask" in result.stderr


def test_check_names_a_hidden_column_that_the_source_lacks(mysql, server):
    hidden = {"filter.black.field": f"{mysql.database}.T:V/vv"}
    output = server.configure(mysql, hidden).succeed("check")
    assert re.findall(r"black.field names (\S+),", output) == [f"{mysql.database}.t:vv"]


def test_a_future_table_is_masked_when_it_comes(mysql, server, masked):
    client = masked("m:v=hash", keys=future(mysql, "m"))
    server.succeed("check")
    mysql.sql(f"CREATE TABLE m (id INT); ALTER TABLE m ADD v TEXT; INSERT m VALUE (1, '{SECRET}')")
    assert rows(client.read_to_id(1)) == [{"id": "1", "v": hashed(SECRET)}]


def test_a_future_table_without_its_column_stops_until_that_is_there(mysql, server, masked):
    client = masked("m:v=hash", keys=future(mysql, "m"))
    mysql.sql(f"CREATE TABLE m (id INT, w TEXT); INSERT INTO m VALUES (1, '{SECRET}')")
    entries, reason = client.read_to_refusal()
    assert not rows(entries)
    assert f"no column {mysql.database}.m:v;" in reason
    assert server.command("check").returncode == 1
    mysql.sql("ALTER TABLE m RENAME COLUMN w TO v")
    assert rows(client.read_after_refusals()) == [{"id": "1", "w": hashed(SECRET)}]


def test_a_rule_masks_the_earlier_names_of_its_column(either_mysql, server):
    mysql = either_mysql
    server.configure(mysql).start().subscribe()
    server.stop()
    mysql.sql(f"INSERT INTO t VALUES (1, '{SECRET}'); ALTER TABLE t CHANGE v w TEXT, RENAME u")
    client = server.configure(mysql, masks(mysql, "u:w=hash")).start().subscribe()
    assert rows(client.read_to_id(1)) == [{"id": "1", "v": hashed(SECRET)}]


COMPUTED = (
    "CREATE TABLE m (id INT PRIMARY KEY, v VARCHAR(30), twice INT AS (id * 2) STORED,"
    " back VARCHAR(30) AS (REVERSE(v)) VIRTUAL, forth VARCHAR(30) AS (REVERSE(back)) STORED,"
    " copy VARCHAR(30) DEFAULT (CONCAT(v)))"
)


def computed_row(row_id):
    nulls = dict.fromkeys(("back", "forth", "copy"))
    return {"id": str(row_id), "v": SECRET[:3], "twice": str(2 * row_id), **nulls}


@pytest.mark.parametrize("flavour", ["mysql", "mariadb"])
def test_computed_columns_are_null_in_snapshots_and_changes(request, server, flavour):
    source = request.getfixturevalue(flavour)
    source.sql(f"{COMPUTED}; INSERT INTO m (id, v) VALUES (1, '{SECRET}')")
    keys = {"filter.regex": rf"{source.database}\.m", **INITIAL, **masks(source, "m:v=prefix(3)")}
    client = server.configure(source, keys).start().subscribe()
    assert rows(client.read_to_id(1)) == [computed_row(1)]
    source.sql(
        "ALTER TABLE m ADD late VARCHAR(30) AS (CONCAT(v)) STORED;"
        "ALTER TABLE m CHANGE late kept VARCHAR(30); UPDATE m SET id = 2"
    )
    assert rows(client.read_to_id(2)) == [computed_row(2) | {"kept": None}]


def test_a_table_map_is_not_trusted_to_tell_computed_columns(mysql, masked):
    with mysql.settings(binlog_row_metadata="FULL"):
        client = masked("m:v=prefix(3)", keys=future(mysql, "m"))
        mysql.sql("INSERT INTO t VALUES (7, '')")
        client.read_to_id(7)
        mysql.sql(f"SET sql_log_bin = 0; {COMPUTED}; SET sql_log_bin = 1")
        mysql.sql(f"INSERT INTO m (id, v) VALUES (1, '{SECRET}')")
        assert rows(client.read_to_id(1)) == [computed_row(1)]
