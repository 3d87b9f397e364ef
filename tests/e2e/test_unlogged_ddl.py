"""DDL that bypasses the binlog stops a stream before it misnames a value, and nothing else does."""

import re
import shlex

import pytest

from harness.client import rows
from harness.mysql import USER
from harness.process import wait_until
from harness.replicas import SWAP, TABLE, insert, written

SWAPPED = "CREATE TABLE p (id INT PRIMARY KEY, b INT, a INT)"


def unlogged(statement):
    return f"SET sql_log_bin = 0; {statement}; SET sql_log_bin = 1"


@pytest.fixture(params=["8.4", "5.7", "mariadb"])
def any_source(request, source):
    if request.param == "mariadb":
        return request.getfixturevalue("mariadb")
    return source() if request.param == "8.4" else source("5.7.20", gtids=False)


@pytest.fixture
def cure(server, tmp_path):
    """Runs the command that a refusal names."""

    def run(reason, create, *, at=None):
        words = shlex.split(re.search(r"`millrace (schema set .* --at \S+)`", reason)[1])
        (tmp_path / "p.sql").write_text(create)
        options = ("--file", tmp_path / "p.sql", "--yes")
        return server.command(*words[:-1], at or words[-1], *options)

    return run


def follow(server, mysql, keys=None):
    """Returns a client that has read row 1 of p."""
    mysql.sql(TABLE)
    client = server.configure(mysql, keys).start().subscribe()
    mysql.sql(insert(1))
    assert rows(client.read_to_id(1)) == written(1)
    server.wait_for_cursor(mysql.position())
    return client


def refusal(client):
    """Expects no row before it."""
    entries, reason = client.read_to_refusal()
    assert rows(entries) == []
    assert "DDL that bypassed the binlog" in reason
    return reason


def read_anew(server, last_id, **options):
    return rows(server.restart().subscribe(**options).read_to_id(last_id))


def sessions(mysql):
    return [row for row in mysql.sql("SHOW PROCESSLIST") if row[1] == USER]


def count_of(mysql, counter):
    return int(mysql.sql("SHOW GLOBAL STATUS LIKE %s", counter)[0][1])


def test_swapped_columns_stop_the_stream_until_the_named_command_is_run(any_source, server, cure):
    mysql = any_source
    client = follow(server, mysql)
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}")
    reason = refusal(client)
    assert "column 2 is `a`" in reason
    assert cure(reason, SWAPPED).returncode == 0
    assert rows(client.read_after_refusals()) == written(2)
    mysql.sql(f"FLUSH TABLES; {insert(3)}")
    client.rollback()
    assert rows(client.read_to_id(3)) == written(2, 3)


def test_the_cure_spares_earlier_rows_that_were_not_acknowledged(mysql, server, cure):
    mysql.sql(TABLE)
    client = server.configure(mysql).start().subscribe()
    mysql.sql(insert(1))
    client.read_to_id(1, ack=False)
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}")
    assert cure(server.wait_for_log("DDL that bypassed.*")[0], SWAPPED).returncode == 0
    assert read_anew(server, 2) == written(1, 2)


def test_a_change_during_downtime_is_found_and_can_be_placed(mysql, server, cure):
    follow(server, mysql)
    server.stop()
    mysql.sql(insert(2))
    changed_at = mysql.position().gtids
    mysql.sql(f"{unlogged(SWAP)}; {insert(3)}")
    reason = refusal(server.start().subscribe())
    assert cure(reason, SWAPPED, at=changed_at).returncode == 0
    assert read_anew(server, 3) == written(2, 3)


def test_a_wrong_cure_stops_the_stream_again(mysql, server, cure):
    client = follow(server, mysql)
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}")
    assert cure(refusal(client), SWAPPED.replace("a INT", "c INT")).returncode == 0
    reason = refusal(server.restart().subscribe())
    assert cure(reason, SWAPPED).returncode == 0
    assert read_anew(server, 2) == written(2)


def test_a_consumer_without_the_table_does_not_hinder_the_cure(mysql, server, cure):
    client = follow(server, mysql)
    other = server.subscribe(rf"{mysql.database}\.t", client_id=7)
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}; INSERT INTO t VALUES (3, 'c')")
    reason = refusal(client)
    other.read_to_id(3)
    server.stop()
    assert cure(reason, SWAPPED).returncode == 0
    assert f"{mysql.database}.p" not in server.command("schema", "diff").stdout
    assert rows(server.start().subscribe().read_to_id(3))[:1] == written(2)


def test_another_server_behind_the_address_is_compared(replica_set, server, cure):
    primary, replica = replica_set()
    client = follow(server, primary.mysql, {"master.address": primary.address})
    replica.catch_up(primary)
    replica.mysql.promote()
    replica.sql(f"{unlogged(SWAP)}; {insert(2)}")
    primary.replace_with(replica)
    assert cure(refusal(client), SWAPPED).returncode == 0
    assert rows(client.read_after_refusals()) == written(2)


@pytest.mark.parametrize(
    "later",
    [
        "ALTER TABLE p ADD c INT",
        "RENAME TABLE p TO q; CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT, c INT)",
        unlogged("ALTER TABLE p ADD c INT"),
    ],
    ids=["altered", "renamed", "changed-twice"],
)
def test_later_ddl_does_not_hide_the_change(mysql, server, later):
    follow(server, mysql)
    server.stop()
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}; {later}")
    refusal(server.start().subscribe())


@pytest.mark.parametrize("later", ["MODIFY c BIGINT", "ADD b INT"])
def test_later_ddl_that_does_not_fit_the_model_shows_the_change(mysql, server, cure, later):
    follow(server, mysql)
    server.stop()
    mysql.sql(unlogged("ALTER TABLE p CHANGE b c INT AFTER id"))
    mysql.sql(f"INSERT INTO p VALUES (2, 21, 20); ALTER TABLE p {later}")
    reason = refusal(server.start().subscribe())
    assert cure(reason, SWAPPED.replace("b INT", "c INT")).returncode == 0
    assert read_anew(server, 2) == [{"id": "2", "c": "21", "a": "20"}]


@pytest.mark.parametrize("metadata", ["MINIMAL", "FULL"])
def test_a_column_that_comes_to_read_a_masked_one_is_masked(mysql, server, metadata):
    mysql.sql(TABLE)
    keys = {"millrace.instance.mask": f"{mysql.database}.p:a=null"}
    client = server.configure(mysql, keys).start().subscribe()
    with mysql.settings(binlog_row_metadata=metadata):
        mysql.sql(insert(1))
        assert rows(client.read_to_id(1)) == [{"id": "1", "a": None, "b": "11"}]
        computed = unlogged("ALTER TABLE p MODIFY b INT AS (a) STORED")
        mysql.sql(f"{computed}; INSERT INTO p (id, a) VALUES (2, 20)")
    assert rows(client.read_to_id(2)) == [{"id": "2", "a": None, "b": None}]


def test_a_snapshot_masks_a_column_that_has_come_to_read_a_masked_one(mysql, server):
    mysql.sql(f"{TABLE}; {insert(1)}")
    keys = {"millrace.instance.mask": f"{mysql.database}.p:a=null"}
    client = server.configure(mysql, keys).start().subscribe()
    server.wait_for_log("client 1001 reads from")
    mysql.sql(unlogged("ALTER TABLE p MODIFY b INT AS (a) STORED"))
    server.succeed("snapshot", "--tables", rf"{mysql.database}\.p")
    assert rows(client.read_to_id(1)) == [{"id": "1", "a": None, "b": None}]


@pytest.mark.parametrize(
    ("column", "change", "metadata"),
    [
        ("c INT", "RENAME COLUMN c TO d", "MINIMAL"),
        ("c ENUM('x', 'y')", "MODIFY c ENUM('y', 'x')", "MINIMAL"),
        ("c ENUM('x', 'y')", "MODIFY c ENUM('y', 'x')", "FULL"),
    ],
)
def test_other_changes_that_table_maps_hide_are_found(mysql, server, column, change, metadata):
    mysql.sql(f"CREATE TABLE p (id INT PRIMARY KEY, {column})")
    client = server.configure(mysql).start().subscribe()
    with mysql.settings(binlog_row_metadata=metadata):
        mysql.sql(f"{unlogged(f'ALTER TABLE p {change}')}; INSERT INTO p VALUES (1, 1)")
    refusal(client)


def test_an_added_column_that_looks_like_mariadbs_hash_is_found(mariadb, server):
    mariadb.sql("CREATE TABLE p (id INT, code VARCHAR(700) UNIQUE)")
    client = server.configure(mariadb).start().subscribe()
    added = unlogged("ALTER TABLE p ADD n BIGINT UNSIGNED")
    mariadb.sql(f"{added}; INSERT INTO p VALUES (1, 'a', 2)")
    refusal(client)


def test_full_metadata_gives_the_new_names_without_a_question(mysql, server):
    with mysql.settings(binlog_row_metadata="FULL"):
        client = follow(server, mysql)
        before = count_of(mysql, "Com_show_create_table")
        mysql.sql(f"FLUSH TABLES; {insert(2)}; {unlogged(SWAP)}; {insert(3)}")
        assert rows(client.read_to_id(3)) == written(2, 3)
        assert count_of(mysql, "Com_show_create_table") == before


def test_the_cure_takes_no_mask_off_a_renamed_column(mysql, server, cure):
    mysql.sql(TABLE)
    keys = {"millrace.instance.mask": f"{mysql.database}.p:a=null"}
    client = server.configure(mysql, keys).start().subscribe()
    mysql.sql(f"{unlogged('ALTER TABLE p RENAME COLUMN a TO c')}; INSERT INTO p VALUES (1, 2, 3)")
    result = cure(refusal(client), TABLE.replace("a INT", "c INT"))
    assert (result.returncode, "add a mask for c" in result.stderr) == (1, True)


def test_a_stream_that_is_behind_logged_ddl_is_not_stopped(any_source, server):
    mysql = any_source
    follow(server, mysql)
    server.stop()
    steps = [
        "FLUSH TABLES",
        SWAP,
        "FLUSH BINARY LOGS",
        "ALTER TABLE p MODIFY a INT AFTER id",
        f"{SWAPPED.replace(' p ', ' ghost ')}; RENAME TABLE p TO old, ghost TO p",
        f"DROP TABLE old, p; {TABLE}",
        f"{SWAPPED.replace(' p ', ' q ')}; RENAME TABLE p TO r, q TO p, r TO q",
        "TRUNCATE p",
    ]
    for number, step in enumerate(steps, 2):
        mysql.sql(f"{step}; {insert(number)}")
    mysql.sql("ALTER TABLE p CHANGE a c INT, RENAME TO gone")
    last = len(steps) + 1
    assert rows(server.start().subscribe().read_to_id(last)) == written(*range(2, last + 1))


def test_a_table_that_cannot_be_compared_is_delivered(mysql, server):
    mysql.create_account("narrow", privileges="REPLICATION SLAVE, REPLICATION CLIENT")
    mysql.sql(f"{TABLE}; CREATE TABLE q LIKE p; GRANT SELECT ON {mysql.database}.* TO narrow")
    server.configure(mysql, {"dbUsername": "narrow"}).start().stop()
    mysql.sql(f"REVOKE SELECT ON {mysql.database}.* FROM narrow; GRANT SELECT ON q TO narrow")
    mysql.sql(f"{insert(1)}; {insert(2, 'q')}; {unlogged('DROP TABLE q')}")
    assert rows(server.start().subscribe().read_to_id(2)) == written(1, 2)


def test_a_change_that_was_supplied_further_on_stops_no_slower_consumer(mysql, server, tmp_path):
    client = follow(server, mysql)
    past = mysql.position().gtids
    mysql.sql(insert(2))
    client.read_to_id(2)
    mysql.sql(f"{unlogged(f'{SWAP}, ADD c INT')}; {insert(3)}")
    assert "4 columns, not 3" in client.read_to_refusal()[1]
    server.stop()
    (tmp_path / "p.sql").write_text(mysql.sql("SHOW CREATE TABLE p")[0][1])
    server.succeed("schema", "set", f"{mysql.database}.p", "--file", tmp_path / "p.sql")
    server.succeed("cursor", "set", past)
    found = rows(server.start().subscribe().read_to_id(3))
    assert [(row["a"], row["b"]) for row in found] == [("20", "21"), ("30", "31")]


def test_a_table_is_read_once_for_each_id_on_a_connection_that_is_not_kept(mysql, server):
    client = follow(server, mysql)
    wait_until(lambda: len(sessions(mysql)) == 1, "only the dump to be left")
    before = count_of(mysql, "Com_show_create_table")
    for number in range(2, 22):
        if flushed := {5: "TABLES", 6: "TABLES", 9: "BINARY LOGS"}.get(number):
            mysql.sql(f"FLUSH {flushed}")
        mysql.sql(insert(number))
        client.read_to_id(number)
    assert count_of(mysql, "Com_show_create_table") == before + 2
    wait_until(lambda: len(sessions(mysql)) == 1, "only the dump to be left")


def test_a_backlog_of_many_tables_is_compared_in_batches(any_source, server):
    mysql = any_source
    names = [f"m{number}" for number in range(60)]
    mysql.sql("; ".join(TABLE.replace(" p ", f" {name} ") for name in names))
    server.configure(mysql).start().stop()
    for turn in (1, 2):
        mysql.sql("; ".join(["FLUSH TABLES", *(insert(turn, name) for name in names[:-1])]))
    mysql.sql(f"{unlogged(SWAP.replace(' p ', f' {names[-1]} '))}; {insert(3, names[-1])}")
    before = count_of(mysql, "Com_show_create_table")
    entries, reason = server.start().read_to_refusal()
    assert rows(entries) == written(*[1] * 59, *[2] * 59)
    assert f".{names[-1]} " in reason
    assert count_of(mysql, "Com_show_create_table") - before < 20


def test_a_start_in_the_past_reads_no_table_twice(mysql, server):
    mysql.sql(TABLE)
    past = mysql.position()
    mysql.sql(f"{insert(1)}; FLUSH TABLES; {insert(2)}")
    server.configure(mysql, {"master.journal.name": past.file, "master.position": past.offset})
    server.start()
    before = count_of(mysql, "Com_show_create_table")
    client = server.subscribe()
    assert rows(client.read_to_id(2)) == written(1, 2)
    assert count_of(mysql, "Com_show_create_table") == before
    mysql.sql(f"{unlogged(SWAP)}; {insert(3)}")
    refusal(client)
