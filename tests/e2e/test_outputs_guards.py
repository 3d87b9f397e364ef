"""What keeps a mysql output from harming its source, and from becoming a wrong copy."""

import itertools
import uuid

import pytest
from admin_node import COPY, EXAMPLE, FILTER, insert

from harness.admin import copy_keys, output_keys, source_keys, write_secret
from harness.certificates import Authority
from harness.mysql import DEFAULT_VERSION, PASSWORD
from harness.outputs import named, wait_for_consumer
from harness.process import wait_until


def writing_to(mysql):
    """The keys of an output with all rights on that server."""
    return {"type": "mysql", "url": f"mysql://writer@{mysql.address}", "password": "${secret:db}"}


def add_writer(mysql):
    mysql.sql("CREATE USER IF NOT EXISTS writer IDENTIFIED BY %s", PASSWORD)
    mysql.sql("GRANT ALL ON *.* TO writer; DROP DATABASE IF EXISTS millrace_apply")


def failure_of(api, properties):
    findings = api.post(f"{COPY}/check", properties=properties)["findings"]
    (text,) = (finding["text"] for finding in findings if finding["kind"] == "failure")
    return text


def test_a_copy_that_is_added_again_keeps_no_deleted_row(api, keys, mysql, target):
    mysql.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    api.deploy(keys | output_keys("copy", copy_keys(target)))
    api.catch_up("copy")
    api.delete(COPY)
    mysql.sql("DELETE FROM t WHERE id = 1")
    assert not api.post(f"{COPY}/check", properties=copy_keys(target))["ok"]
    api.put(COPY, properties=copy_keys(target))
    assert "allowExistingRows" in api.wait_for(COPY, state="blocked")["reason"]
    assert not api.passed("copy", position="now")["passed"]
    target.sql(f"TRUNCATE {mysql.database}.t")
    api.catch_up("copy")
    assert [list(row) for row in target.sql(f"SELECT id FROM {mysql.database}.t")] == [[2]]


def test_a_copy_has_not_passed_until_it_has_the_tables_of_a_wider_filter(api, keys, mysql, target):
    mysql.sql("CREATE TABLE u LIKE t; INSERT INTO u VALUES (1, 'a')")
    api.deploy(keys | {FILTER: rf"{mysql.database}\.t"} | output_keys("copy", copy_keys(target)))
    api.catch_up("copy")
    api.post(f"{COPY}/pause")
    api.patch(EXAMPLE, properties={FILTER: keys[FILTER]})
    assert not api.passed("copy", position="now")["passed"]
    api.post(f"{COPY}/resume")
    api.catch_up("copy")
    assert len(target.sql(f"SELECT id FROM {mysql.database}.u")) == 1


@pytest.mark.parametrize("snapshot", ["initial", "never"])
def test_a_copy_never_writes_to_the_tables_that_it_reads(api, keys, mysql, snapshot):
    db = mysql.database
    add_writer(mysql)
    insert(mysql, 1)
    api.deploy(keys | {"millrace.instance.mask": f"{db}.t:v=null"})
    itself = writing_to(mysql) | {"snapshot": snapshot, "allowEmptyTarget": True}
    assert "its target is the source itself" in failure_of(api, itself)
    api.put(COPY, properties=itself)
    assert "its target is the source itself" in api.wait_for(COPY, state="blocked")["reason"]

    mysql.sql(f"CREATE DATABASE {db}_copy; CREATE TABLE {db}_copy.t LIKE t")
    api.put(COPY, properties=itself | {"map": f"{db}={db}_copy"})
    insert(mysql, 2)
    api.catch_up("copy")
    assert mysql.sql("SELECT * FROM t ORDER BY id") == [(1, "a"), (2, "a")]
    assert mysql.sql(f"SELECT * FROM {db}_copy.t WHERE id = 2") == [(2, None)]


def test_a_copy_on_its_source_stops_at_a_new_table_that_it_would_loop_on(api, keys, mysql):
    db = mysql.database
    add_writer(mysql)
    api.deploy(keys | output_keys("copy", writing_to(mysql) | {"map": f"{db}.t={db}_copy.t"}))
    api.catch_up("copy")
    mysql.sql("CREATE TABLE u LIKE t")
    assert f"it would write to {db}.u" in api.wait_for(COPY, state="blocked")["reason"]


@pytest.fixture
def chain(replica_set):
    """A primary, its replica, and that one's replica."""
    top, middle, bottom = (member.mysql for member in replica_set(3))
    bottom.sql("STOP REPLICA")
    bottom.follow(middle)
    add_writer(top)
    for each in (middle, bottom):
        each.catch_up(top)
    return top, middle, bottom


@pytest.mark.parametrize(
    ("read", "written", "relation"),
    [
        (1, 0, "the source's primary"),
        (0, 1, "a replica of the source"),
        (2, 0, "a server whose transactions the source replicates"),
    ],
)
def test_a_copy_writes_nothing_to_a_server_that_replicates_with_its_source(
    api, chain, read, written, relation
):
    target = chain[written]
    before = target.position()
    api.deploy(source_keys(chain[read], chain[0].database))
    assert f"its target is {relation}" in failure_of(api, writing_to(target))
    api.put(COPY, properties=writing_to(target))
    assert f"its target is {relation}" in api.wait_for(COPY, state="blocked")["reason"]
    api.delete(COPY)
    assert target.position() == before


def test_a_copy_stops_when_its_own_write_comes_back(api, replica_set):
    servers = [member.mysql for member in replica_set(4)]
    top, target, _, source = servers
    for upper, lower in itertools.pairwise(servers[1:]):
        lower.sql("STOP REPLICA")
        lower.follow(upper)
    add_writer(top)
    top.sql("CREATE TABLE keyless (n INT)")
    source.catch_up(top)
    output = writing_to(target) | {"snapshot": "never", "allowEmptyTarget": True}
    api.deploy(source_keys(source, top.database) | output_keys("copy", output))
    api.wait_for(COPY, state="reading")
    top.sql("INSERT INTO keyless VALUES (1)")
    assert "the source replicates" in api.wait_for(COPY, state="blocked")["reason"]
    assert target.value("SELECT COUNT(*) FROM keyless") == 2


def test_a_member_of_the_sources_group_is_no_target(api, source, new_target):
    group = (
        "--plugin-load=group_replication.so",
        "--group-replication-start-on-boot=OFF",
        f"--group-replication-group-name={uuid.UUID(int=7)}",
    )
    mysql = source(DEFAULT_VERSION, *group)
    api.deploy(source_keys(mysql, mysql.database))
    assert "replication group" in failure_of(api, copy_keys(new_target(DEFAULT_VERSION, *group)))


def test_a_trust_store_is_never_ignored(api, keys, new_target):
    authority = Authority("the authority")
    certificate, key = authority.issue("the target")
    target = new_target(DEFAULT_VERSION, f"--ssl-cert={certificate}", f"--ssl-key={key}")
    api.put("/secrets/right", value=authority.certificate.read_text())
    api.put("/secrets/wrong", value=Authority("another").certificate.read_text())
    api.deploy(keys)
    wrong = copy_keys(target) | {"trustStore": "${secret:wrong}"}
    assert "certificate" in failure_of(api, wrong)
    unchecked = wrong | {"url": wrong["url"] + "?ssl-mode=REQUIRED"}
    assert "ignore the trustStore" in api.refusal("PUT", COPY, {"properties": unchecked}).text
    api.put(COPY, properties=wrong | {"trustStore": "${secret:right}"})
    api.catch_up("copy")


def test_the_api_refuses_a_map_that_leaves_rows_behind(api, keys, mysql, target, copied):
    db = mysql.database
    insert(mysql, 1)
    api.catch_up("copy")
    moved = copy_keys(target) | {"map": f"{db}.t={db}.moved"}
    assert f"its earlier rows are in {db}.t" in failure_of(api, moved)
    refusal = api.refusal("PUT", COPY, {"properties": moved})
    assert (refusal.status, "rename that table" in refusal.text) == (409, True)

    # A database that the same edit adds has no earlier rows, whatever the target has by that name.
    for server in (mysql, target):
        server.sql(f"CREATE DATABASE {db}x; CREATE TABLE {db}x.t (id INT KEY) SELECT 5 AS id")
    wider = {FILTER: rf"{db}x?\..*", "millrace.output.copy.map": f"{db}x={db}y"}
    api.patch(EXAMPLE, properties=wider)
    api.catch_up("copy")
    assert (copied(), target.sql(f"SELECT id FROM {db}y.t")) == ([1], [(5,)])


def test_a_table_must_be_at_its_new_place_unless_a_snapshot_is_coming(api, mysql, target, copied):
    db = mysql.database
    insert(mysql, 1)
    api.catch_up("copy")
    assert copied() == [1]
    api.post(f"{COPY}/pause")
    api.wait_for(COPY, state="paused")
    insert(mysql, 2)
    moved = {"properties": copy_keys(target) | {"map": f"{db}.t={db}.moved"}}
    for statement in (
        f"RENAME TABLE {db}.t TO {db}.typo",
        f"CREATE TABLE {db}.moved LIKE {db}.typo",
    ):
        target.sql(statement)
        assert "is missing or lacks its rows" in api.refusal("PUT", COPY, moved).text
    api.post(f"{EXAMPLE}/consumers/copy/snapshot", tables=rf"{db}\.t")
    api.put(COPY, **moved)
    api.post(f"{COPY}/resume")
    api.catch_up("copy")
    assert target.sql(f"SELECT id FROM {db}.moved ORDER BY id") == [(1,), (2,)]


def test_a_column_gets_a_new_rule_only_with_its_earlier_values(api, mysql, target, copied):
    db = mysql.database

    def with_rule(name):
        return {"properties": copy_keys(target) | {"map": f"{db}.t.v={name}"}}

    insert(mysql, 1)
    api.catch_up("copy")
    assert "rename v on the target" in api.refusal("PUT", COPY, with_rule("w")).text
    target.sql(f"ALTER TABLE {db}.t RENAME COLUMN v TO w")
    api.put(COPY, **with_rule("w"))
    api.catch_up("copy")
    api.put(COPY, **with_rule(""))
    insert(mysql, 2)
    api.catch_up("copy")
    assert "lacks its earlier values" in api.refusal("PUT", COPY, with_rule("w")).text
    api.post(f"{COPY}/pause")
    api.wait_for(COPY, state="paused")
    api.post(f"{EXAMPLE}/consumers/copy/snapshot", tables=rf"{db}\.t")
    api.put(COPY, **with_rule("w"))
    api.post(f"{COPY}/resume")
    api.catch_up("copy")
    assert copied() == [1, 2]
    assert target.sql(f"SELECT DISTINCT w FROM {db}.t") == [("a",)]


def test_such_a_map_in_a_file_blocks_until_the_table_has_moved(server, mysql, target):
    db = mysql.database

    def start(**keys):
        outputs = named({"copy": copy_keys(target) | keys})
        server.configure(mysql, {"filter.regex": rf"{db}\..*"} | outputs).start()

    def passed():
        return server.command("cursor", "passed", "now", "--output", "copy")

    write_secret(server, "db", PASSWORD)
    insert(mysql, 1)
    start()
    wait_until(lambda: passed().returncode == 0, "the copy to be loaded")
    server.stop()
    insert(mysql, 2)
    start(map=f"{db}.t={db}.moved")
    blocked = wait_for_consumer(server, "copy", state="blocked")
    assert f"its earlier rows are in {db}.t" in blocked["reason"]
    answer = passed()
    assert (answer.returncode, blocked["reason"] in answer.stdout + answer.stderr) == (1, True)
    target.sql(f"RENAME TABLE {db}.t TO {db}.moved")
    wait_until(lambda: passed().returncode == 0, "the copy to go on")
    assert target.sql(f"SELECT id FROM {db}.moved ORDER BY id") == [(1,), (2,)]
