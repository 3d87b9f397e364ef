"""Memory follows the buffer's size, however long the GTID set or a column's type."""

import uuid

import pytest

from harness.client import ids, rows
from harness.process import free_port
from harness.prometheus import scrape_until

MOST_GROWTH = 48 << 20  # A full buffer has 16 MiB.
TRANSACTIONS = 1500


@pytest.fixture(scope="module")
def many_origins(shared_mysql):
    options = "8.4.2", "--report-host=many-origins"
    old = ",".join(f"{uuid.UUID(int=number)}:1-1000" for number in range(1, 1001))
    shared_mysql(*options).sql(f"SET GLOBAL gtid_purged = '+{old}'")
    return options


def write_in_turn(mysql):
    origins = uuid.uuid4(), uuid.uuid4()
    for number in range(TRANSACTIONS):
        gtid = f"{origins[number % 2]}:{number // 2 + 1}"
        mysql.sql(f"SET gtid_next = '{gtid}'; INSERT INTO t VALUES ({number}, '')")
    mysql.sql("SET gtid_next = AUTOMATIC")


@pytest.mark.parametrize("case", ["two origins", "gtidon", "open XA"])
def test_a_long_gtid_set_does_not_swell_the_buffer(source, many_origins, new_server, case):
    mysql, port = source(*many_origins), free_port()
    server = new_server({"canal.metrics.pull.port": port})
    client = server.configure(mysql, {"gtidon": str(case == "gtidon").lower()}).start().subscribe()
    before = server.process.peak_memory()
    with mysql.connect(database=mysql.database) as other, other.cursor() as session:
        if case == "open XA":
            for statement in ("XA START 'x'", "INSERT INTO t VALUES (-1, '')", "XA END 'x'"):
                session.execute(statement)
            session.execute("XA PREPARE 'x'")
        write_in_turn(mysql)
        if case == "open XA":
            session.execute("XA ROLLBACK 'x'")
    if case == "two origins":  # They share one copy of the set, so all of them fit.
        scrape_until(port, lambda seen: seen.value("canal_instance_transactions") == TRANSACTIONS)
    else:
        scrape_until(port, lambda seen: seen.value("canal_instance_sink_blocking_time") > 1000)
    assert server.process.peak_memory() - before < MOST_GROWTH
    assert ids(client.read_to_id(TRANSACTIONS - 1)) == list(range(TRANSACTIONS))
    server.wait_for_cursor(mysql.position())
    assert str(uuid.UUID(int=1000)) in server.meta_file().read_text()


def test_an_event_whose_rows_repeat_a_long_type_comes_in_parts(mysql, server):
    client = server.configure(mysql).start().subscribe()
    labels = ",".join(f"'Region/City_{number:05}'" for number in range(4000))
    mysql.sql(f"CREATE TABLE place (id INT PRIMARY KEY, zone ENUM({labels}))")
    client.read_until(lambda entry: entry.kind == "CREATE")
    before = server.process.peak_memory()
    mysql.sql("INSERT INTO place VALUES " + ",".join(f"({n}, {n})" for n in range(1, 1001)))
    entries = client.read_to_id(1000)
    assert [row["id"] for row in rows(entries)] == [str(n) for n in range(1, 1001)]
    assert max(entry.size for entry in entries) < 5 << 20
    assert server.process.peak_memory() - before < MOST_GROWTH
