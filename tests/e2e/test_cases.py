"""Replaying the stream of each case in tests/data/cases gives what SELECT returns."""

import re

import pytest

from harness.mirror import Mirror, contents
from harness.mysql import VERSIONS, MySql
from harness.paths import DATA

# One leaves a huge row, the other tags in the server's GTID set.
LAST = ("row_over_16mb", "tagged_gtid")
# An ALTER that turns a TIMESTAMP into a DATETIME depends on a zone that entries do not tell.
DDL_TIME_ZONES = {"timestamp_zones": "-09:30"}
SETTINGS = {"gtidon": "true"}


def cases_for(mysql):
    cases = [
        case
        for case in (DATA / "cases").glob("*.sql")
        if mysql.series in re.search(r"-- servers: (.*)", case.read_text("utf-8"))[1].split()
    ]
    assert cases
    return sorted(cases, key=lambda case: (case.stem in LAST, case.stem))


def run_case(mysql, case):
    mysql.run_script(case)
    mysql.sql(f"CREATE DATABASE end_of_{case.stem}")


def is_end_of(case):
    return lambda entry: entry.change.sql == f"CREATE DATABASE end_of_{case.stem}"


def first_difference(entries, expected):
    for got, wanted in zip(entries, expected, strict=True):
        if (got.kind, got.header, got.change) != (wanted.kind, wanted.header, wanted.change):
            return f"{got.header}{got.change!s:.2000} is not {wanted.header}{wanted.change!s:.2000}"
    return None


@pytest.mark.parametrize("version", VERSIONS)
def test_cases(new_server, subtests, version):
    with MySql(version) as mysql, MySql(version, gtids=False) as copy:
        cases = cases_for(mysql)
        start = mysql.position()
        stopped = new_server().configure(mysql, SETTINGS).start()
        stopped.stop()

        followed = []
        for case in cases:
            with subtests.test(case.stem), new_server() as server:
                client = server.configure(mysql, SETTINGS).start().subscribe()
                run_case(mysql, case)
                entries = client.read_until(is_end_of(case))
                followed += entries
                Mirror(copy).apply(entries, DDL_TIME_ZONES.get(case.stem, "+00:00"))
                database = f"case_{case.stem}"
                assert contents(copy, database) == contents(mysql, database)
                assert "0 differ, 0 unknown" in server.succeed("schema", "diff")

        with subtests.test("catching up from a stored start"):
            entries = stopped.start().subscribe().read_until(is_end_of(cases[-1]))
            assert first_difference(entries, followed) is None

        with subtests.test("catching up from a configured start"):
            past = {"master.journal.name": start.file, "master.position": start.offset}
            client = new_server().configure(mysql, SETTINGS | past).start().subscribe()
            assert first_difference(client.read_until(is_end_of(cases[-1])), followed) is None
