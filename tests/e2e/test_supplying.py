"""`schema set` puts a definition at the right place, whatever the consumers have reached."""

import pytest

from harness.client import rows

PAIR = "CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT)"
SWAP = "ALTER TABLE p MODIFY b INT AFTER id"


def unlogged(statement):
    return f"SET sql_log_bin = 0; {statement}; SET sql_log_bin = 1"


def insert(n):
    return f"INSERT INTO p (id, a, b) VALUES ({n}, {n}1, {n}2)"


def expected(*numbers):
    return [{"id": f"{n}", "a": f"{n}1", "b": f"{n}2"} for n in numbers]


def place(position):
    return position.gtids or f"{position.file}:{position.offset}"


@pytest.fixture
def supply(server, tmp_path):
    def run(mysql, columns, *options):
        (tmp_path / "p.sql").write_text(f"CREATE TABLE p (id INT PRIMARY KEY, {columns})")
        table = f"{mysql.database}.p"
        return server.command("schema", "set", table, "--file", tmp_path / "p.sql", *options)

    return run


def test_a_lagging_consumer_gets_the_replacement_at_its_position(either_mysql, server, supply):
    mysql = either_mysql
    mysql.sql(PAIR)
    server.configure(mysql).start().stop()
    mysql.sql(insert(1))
    changed_at = place(mysql.position())
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}")
    asked = supply(mysql, "b INT, a INT", "--at", changed_at)
    assert (asked.returncode, "column 2 is `a`" in asked.stdout) == (1, True)
    assert supply(mysql, "b INT, a INT", "--at", changed_at, "--yes").returncode == 0
    assert rows(server.start().subscribe().read_to_id(2)) == expected(1, 2)
    server.stop()
    assert "is past that" in supply(mysql, "a INT, b INT", "--at", changed_at, "--yes").stderr


def test_a_mistaken_definition_is_corrected_despite_later_ddl(mysql, server, supply):
    server.configure(mysql).start().stop()
    before = place(mysql.position())
    mysql.sql(f"{unlogged(PAIR)}; {insert(1)}; {SWAP}; {insert(2)}")
    assert supply(mysql, "b INT, a INT").returncode == 0
    assert "--at" in supply(mysql, "a INT, b INT", "--yes").stderr
    assert supply(mysql, "a INT, b INT", "--at", before, "--yes").returncode == 0
    assert rows(server.start().subscribe().read_to_id(2)) == expected(1, 2)


def test_consumers_that_lack_it_at_different_places_are_told_apart(mysql, server, supply):
    server.configure(mysql).start().subscribe()
    server.subscribe(client_id=7)
    server.stop()
    mysql.sql(f"{unlogged(PAIR)}; {insert(1)}")
    between = place(mysql.position())
    mysql.sql(f"{SWAP}; {insert(2)}; ALTER TABLE p COMMENT 'hides the live definition'")
    server.succeed("cursor", "set", between, "--client-id", "1001", "--yes")
    result = supply(mysql, "b INT, a INT")
    assert (result.returncode, "--client-id" in result.stdout) == (1, True)
    assert supply(mysql, "b INT, a INT", "--client-id", "1001").returncode == 0
    assert supply(mysql, "a INT, b INT").returncode == 0
    assert rows(server.start().subscribe().read_to_id(2)) == expected(2)
    assert rows(server.subscribe(client_id=7).read_to_id(2)) == expected(1, 2)


def test_the_unused_start_keeps_no_definition_from_being_replaced(mysql, server, supply):
    client = server.configure(mysql).start().subscribe(client_id=7)
    mysql.sql(f"{PAIR}; {insert(1)}")
    client.read_to_id(1)
    server.stop()
    mysql.sql(f"{unlogged(SWAP)}; {insert(2)}")
    assert supply(mysql, "b INT, a INT", "--yes").returncode == 0
    server.start()
    assert rows(server.subscribe(client_id=7).read_to_id(2)) == expected(2)
    assert rows(server.subscribe().read_to_id(2)) == expected(1, 2)


def test_a_position_that_cannot_be_meant_is_named(mysql, server):
    server.configure(mysql).start()
    assert "needs a time too" in server.command("cursor", "set", "2025-01-31").stderr
    assert "binlog ends at" in server.command("cursor", "set", "mysql-bin.999999:4").stderr
