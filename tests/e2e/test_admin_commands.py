"""The commands `destination`, `output` and `cursor passed`, with and without a running server."""

import re

import pytest

from harness.admin import copy_keys, enable_admin, output_keys, write_secret
from harness.client import ids
from harness.mysql import PASSWORD
from harness.process import PATIENCE, wait_until
from harness.server import write_properties

EXAMPLE = "/destinations/example"
COPY = f"{EXAMPLE}/outputs/copy"
FILTER = "canal.instance.filter.regex"
SIZE = "canal.instance.memory.buffer.size"
WAIT = ("--wait", f"{PATIENCE / 2:.0f}")


@pytest.fixture
def new_node(new_server):
    """Makes a server that is not started, with the API as `.api`."""

    def make(keys=None):
        node = new_server(keys)
        node.api = enable_admin(node)
        return node

    return make


@pytest.fixture
def node(new_node):
    return new_node()


@pytest.fixture(params=["single", "cluster"])
def either_node(request, new_node):
    if request.param == "single":
        return new_node()
    cluster = request.getfixturevalue("cluster")
    tsdb = {f"canal.instance.{key}": value for key, value in cluster.tsdb.settings().items()}
    shared = {"canal.zkServers": cluster.zk_servers, "canal.zookeeper.flush.period": 50}
    return new_node({**shared, **tsdb})


def settings(keys):
    return [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]


def launch(node):
    node.launch()
    node.api.wait_until_up()


def failure(node, code, *arguments):
    """Runs a command that must end with that code. Returns all that it has printed."""
    result = node.command(*arguments)
    assert result.returncode == code, result.stdout + result.stderr
    return result.stdout + result.stderr


def catch_up(node, output="copy"):
    node.succeed("cursor", "passed", "now", "--output", output, *WAIT)


def copied(target, mysql):
    return [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]


def test_a_destination_is_managed_while_no_server_runs(either_node, keys, mysql, target):
    node, file = either_node, either_node.conf.parent / "example.properties"
    write_properties(file, keys)
    node.succeed("destination", "check", "example", file)
    assert "example" not in node.succeed("destination", "list")
    node.succeed("destination", "create", "example", file, "--set", f"{SIZE}=2048")
    node.succeed("destination", "change", "example", "--unset", SIZE, "--base-revision", "1")
    node.succeed("output", "create", "copy", *settings(copy_keys(target)))
    node.succeed("destination", "pause", "example")
    assert re.search(r"example .*paused", node.succeed("destination", "list"))
    shown = node.succeed("destination", "show", "example")
    assert ("${secret:db}" in shown, PASSWORD in shown) == (True, False)

    launch(node)
    properties = node.api.wait_for(EXAMPLE, state="paused", owner="api")["properties"]
    assert properties.items() >= {**keys, **output_keys("copy", copy_keys(target))}.items()
    assert SIZE not in properties
    node.stop()
    node.succeed("destination", "resume", "example")
    launch(node)
    node.api.wait_for(EXAMPLE, state="serving")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    catch_up(node)
    assert copied(target, mysql) == [1]

    node.stop()
    node.succeed("cursor", "passed", "now", "--output", "copy")
    assert "copy" in failure(node, 1, "destination", "remove", "example")
    assert "example" in node.succeed("destination", "list")
    node.succeed("destination", "remove", "example", "--yes")
    assert "example" not in node.succeed("destination", "list")
    assert not (node.conf / "example").exists()


def test_a_running_server_follows_the_commands(either_node, keys, mysql):
    node, api = either_node, either_node.api
    launch(node)
    node.succeed("destination", "create", "example", *settings(keys))
    api.wait_for(EXAMPLE, state="serving", runningRevision=1, properties=keys)
    node.succeed("destination", "change", "example", "--set", f"{SIZE}=2048")
    api.wait_for(EXAMPLE, state="serving", runningRevision=2)
    api.patch(EXAMPLE, properties={SIZE: 4096}, comment="more room")
    by_api, by_command, _ = api.get(f"{EXAMPLE}/revisions")["revisions"]
    assert by_command["author"] not in ("", by_api["author"])
    listed = node.succeed("destination", "revisions", "example")
    for part in (by_api["author"], by_command["author"], "more room", SIZE, "4096"):
        assert part in listed
    node.succeed("destination", "restore", "example", "1")
    api.wait_for(EXAMPLE, state="serving", runningRevision=4, properties=keys)

    node.succeed("destination", "pause", "example")
    api.wait_for(EXAMPLE, state="paused")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    node.succeed("destination", "resume", "example")
    api.wait_for(EXAMPLE, state="serving")
    assert ids(node.subscribe().read_to_id(1)) == [1]

    node.succeed("destination", "remove", "example", "--yes")
    assert api.get("/destinations") == {"destinations": []}
    assert not (node.conf / "example").exists()
    node.succeed("destination", "create", "example", *settings(keys))
    api.wait_for(EXAMPLE, state="serving", runningRevision=1, consumers=[])


def test_mistakes_are_named_and_change_nothing(node, keys, mysql, target):
    node.configure(mysql, name="filed")
    node.succeed("destination", "create", "example", *settings(keys))
    before = node.succeed("destination", "revisions", "example")
    change, here = ("destination", "change", "example"), ("--destination", "example")
    output = settings(copy_keys(target))
    write_secret(node, "wrong", "wrong")
    wrong = "canal.instance.dbPassword=${secret:wrong}"
    for code, text, arguments in [
        (2, SIZE, (*change, "--set", f"{SIZE}=many")),
        (2, "canal.port", (*change, "--set", "canal.port=1")),
        (2, "${secret:", (*change, "--set", "canal.instance.dbPassword=plain")),
        (2, "--set", (*change, "--set", SIZE)),
        (2, "none.properties", (*change, node.conf / "none.properties")),
        (1, "revision", (*change, "--set", f"{SIZE}=2048", "--base-revision", "7")),
        (1, "exists", ("destination", "create", "example", *settings(keys))),
        (1, "files", ("destination", "change", "filed", "--set", f"{SIZE}=2048")),
        (1, "files", ("destination", "remove", "filed", "--yes")),
        (2, "other", ("destination", "show", "other")),
        (2, "other", ("destination", "change", "other", *settings(keys))),
        (2, "revision", ("destination", "restore", "example", "7")),
        (1, "denied", ("destination", "check", "example", "--set", wrong)),
        (2, "--destination", ("output", "create", "copy", *output)),
        (2, "ddl", ("output", "create", "copy", *here, *output, "--set", "ddl=some")),
        (1, "files", ("output", "create", "copy", "--destination", "filed", *output)),
        (2, "copy", ("output", "change", "copy", *here, *output)),
        (2, "copy", ("output", "pause", "copy", *here)),
        (2, "copy", ("cursor", "passed", "now", *here, "--output", "copy")),
    ]:
        assert text in failure(node, code, *arguments), arguments
    assert node.succeed("destination", "revisions", "example") == before


def test_an_output_is_managed_by_its_name(node, keys, mysql, target):
    launch(node)
    node.api.deploy(keys)
    output = settings(copy_keys(target))
    node.succeed("output", "check", "copy", *output)
    assert "copy" not in node.succeed("output", "list")
    node.succeed("output", "create", "copy", *output, "--set", "workers=2")
    assert "exists" in failure(node, 1, "output", "create", "copy", *output)
    node.succeed("output", "change", "copy", "--set", "ddl=all", "--unset", "workers")
    node.api.wait_for(COPY, properties={**copy_keys(target), "ddl": "all"})
    catch_up(node)
    assert re.search(r"copy +mysql", node.succeed("output", "list"))

    node.succeed("output", "pause", "copy")
    node.api.wait_for(COPY, state="paused")
    mysql.sql("INSERT INTO t VALUES (1, 'skipped')")
    cursor = node.succeed("cursor", "show", "--output", "copy")
    assert "Skips" in node.succeed("cursor", "set", "now", "--output", "copy", "--dry-run")
    assert node.succeed("cursor", "show", "--output", "copy") == cursor
    node.succeed("cursor", "set", "now", "--output", "copy", "--yes")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    node.succeed("output", "resume", "copy")
    catch_up(node)
    assert copied(target, mysql) == [2]
    node.succeed("snapshot", "example", "--output", "copy", "--tables", keys[FILTER])
    catch_up(node)
    assert copied(target, mysql) == [1, 2]

    assert "--yes" in failure(node, 1, "output", "remove", "copy")
    assert node.api.get(COPY)["output"]["leftover"] is False
    node.succeed("output", "remove", "copy", "--yes")
    node.api.wait_for(EXAMPLE, properties=keys, consumers=[])


def test_held_statements_and_bad_rows_are_decided(node, keys, mysql, target):
    def decide(action, statement):
        mysql.sql(statement)
        wait_until(lambda: statement in node.succeed("output", "statements", "copy"), "the hold")
        (held,) = node.api.get(f"{COPY}/statements")["statements"]
        assert held["id"] in node.succeed("output", "statements", "copy")
        node.succeed("output", action, "copy", held["id"])
        catch_up(node)

    def set_aside(number):
        def find():
            row = node.api.get(f"{COPY}/rows")["blocking"]
            return row and row["key"] == f"id={number}" and row["id"]

        mysql.sql("INSERT INTO t VALUES (%s, 'too long')", number)
        row = wait_until(find, "a blocking row")
        wait_until(lambda: row in node.succeed("output", "rows", "copy"), "the listed row")
        node.succeed("output", "set-aside", "copy", row)
        return row

    launch(node)
    node.api.deploy({**keys, **output_keys("copy", copy_keys(target))})
    catch_up(node)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    decide("skip", "TRUNCATE TABLE t")
    assert copied(target, mysql) == [1]
    decide("approve", "TRUNCATE t")
    assert copied(target, mysql) == []

    target.sql(f"ALTER TABLE {mysql.database}.t ADD CHECK (LENGTH(v) < 4)")
    discarded, _ = set_aside(2), set_aside(3)
    mysql.sql("INSERT INTO t VALUES (4, 'a')")
    end = mysql.position()
    node.api.wait_for(COPY, file=end.file, offset=end.offset)
    assert copied(target, mysql) == [4]
    assert "--yes" in failure(node, 1, "output", "discard", "copy", discarded)
    node.succeed("output", "discard", "copy", discarded, "--yes")
    target.sql(f"ALTER TABLE {mysql.database}.t DROP CHECK t_chk_1")
    node.succeed("output", "retry", "copy")
    catch_up(node)
    assert copied(target, mysql) == [3, 4]


def test_passed_needs_neither_the_api_nor_a_server(server, either_mysql):
    mysql = either_mysql
    client = server.configure(mysql).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    first = mysql.position()
    failure(server, 1, "cursor", "passed", "now", "--wait", "1")
    client.read_to_id(1)
    server.succeed("cursor", "passed", "now", "--client-id", "1001", *WAIT)

    server.stop()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    second = mysql.position()
    for position, code in ((first, 0), (second, 1)):
        for text in filter(None, (f"{position.file}:{position.offset}", position.gtids)):
            assert server.command("cursor", "passed", text).returncode == code, text
    assert "soon" in failure(server, 2, "cursor", "passed", "soon")
