"""Patterns that were typed into a properties file with single backslashes."""

import pytest

from harness.client import ids
from harness.loaded import INITIAL
from harness.process import free_port


def configure_as_typed(server, mysql, keys):
    """The harness doubles backslashes, as one should. This takes that back."""
    server.configure(mysql, keys)
    path = server.conf / "example" / "instance.properties"
    path.write_text(path.read_text("utf-8").replace("\\\\", "\\"), "utf-8")
    return server


@pytest.mark.parametrize("key", ["filter.regex", "filter.black.regex"])
def test_a_table_that_is_there_blocks_the_start(mysql, server, key):
    mysql.sql("CREATE TABLE order_17 LIKE t; INSERT INTO order_17 VALUES (1, '')")
    configure_as_typed(server, mysql, {key: rf"{mysql.database}\.order_\d+", **INITIAL})
    result = server.command("check")
    assert result.returncode == 1
    assert f"{key} has a single backslash" in result.stdout
    entries, reason = server.launch().read_to_refusal()
    assert not entries
    assert f"{key} has a single backslash" in reason
    assert f"{mysql.database}.order_17" in reason


def test_it_works_until_a_table_comes_on_which_the_readings_differ(mysql, server):
    keys = {"filter.regex": rf"{mysql.database}\..*"}
    client = configure_as_typed(server, mysql, keys).start().subscribe()
    server.succeed("check")
    other = f"{mysql.database}_hr"
    mysql.sql(
        f"INSERT INTO t VALUES (1, ''); CREATE DATABASE {other}; CREATE TABLE {other}.pay LIKE t;"
        f"INSERT INTO {other}.pay VALUES (2, ''); INSERT INTO t VALUES (3, '')"
    )
    entries, reason = client.read_to_refusal()
    assert ids(entries) == [1]
    assert f"As typed, it leaves out {other}.pay; without the backslash" in reason
    assert "backslash" in server.command("snapshot", "--tables", ".*").stderr

    server.stop()
    assert ids(server.configure(mysql, keys).start().subscribe().read_to_id(3)) == [3]


def test_a_brokers_rules_block_the_start(mysql, new_server):
    nobody = f"127.0.0.1:{free_port()}"
    server = new_server({"canal.serverMode": "kafka", "kafka.bootstrap.servers": nobody})
    keys = {"canal.mq.topic": "rest", "canal.mq.dynamicTopic": rf"{mysql.database}\..*"}
    configure_as_typed(server, mysql, keys).launch()
    server.wait_for_log(
        rf"dynamicTopic has a single backslash.* sends {mysql.database}\.t to the topic"
    )
