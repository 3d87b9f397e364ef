"""Guards the work from a binlog event to the buffer by its count of instructions."""

import re

import pytest

from bench.workloads import create_tables
from harness.paths import BUILD
from harness.process import run

ROWS = 3000
# Instructions per row, with Debian 12's g++, by the form and the rows of a transaction.
MEASURED = {
    ("entries", 1000): 4160,
    ("entries", 1): 10170,
    ("flat", 1000): 4580,
    ("flat", 1): 10330,
}
TOLERANCE = 0.1


@pytest.fixture(scope="module")
def binlogs(shared_mysql):
    mysql = shared_mysql()
    files = {}
    for per_transaction in (1000, 1):
        mysql.sql("FLUSH BINARY LOGS")
        files[per_transaction] = mysql.data / mysql.position().file
        create_tables(mysql)
        mysql.sql("CALL fill(%s, %s)", ROWS, per_transaction)
    mysql.sql("FLUSH BINARY LOGS")
    return files


@pytest.mark.parametrize(("form", "per_transaction"), MEASURED)
def test_a_row_takes_its_usual_instructions(binlogs, form, per_transaction, tmp_path):
    counting = ["--tool=callgrind", "--toggle-collect=millrace::bench::Work*"]
    program = [BUILD / "bench_hot_path", form, binlogs[per_transaction]]
    result = run(["valgrind", *counting, *program], cwd=tmp_path)
    assert int(result.stdout) == ROWS
    per_row = int(re.search(r"Collected : (\d+)", result.stderr)[1]) / ROWS
    # A gain counts too, or it could be lost again unnoticed.
    assert per_row == pytest.approx(MEASURED[form, per_transaction], rel=TOLERANCE)
