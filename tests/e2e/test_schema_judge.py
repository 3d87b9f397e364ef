"""MySQL judges the schema model. MILLRACE_JUDGE_STATEMENTS and _SEED give a longer or other run."""

import os
import re
from collections import Counter

import pymysql
import pytest

from harness.mysql import VERSIONS, execute
from harness.paths import DATA
from judge.court import Court
from judge.generator import DATABASES, Generator

STATEMENTS = int(os.environ.get("MILLRACE_JUDGE_STATEMENTS", "200"))
SEED = int(os.environ.get("MILLRACE_JUDGE_SEED", "1"))
FIRST_CLIENT_ERROR, LAST_CLIENT_ERROR = 2000, 2999
# Where the binlog lacks the facts, or the server follows no rule; docs/ddl.md lists them.
GIVEN_UP = re.compile(
    "character sets conflict|CONVERT TO leaves the size|depends on an engine"
    "|inherits a character set that is not known|failed part of the way"
)


def drop_tables_given_up(court):
    """Drops what the model does not know for an accepted reason, and returns the reasons."""
    court.follow()
    reasons = []
    for name, table in court.model.items():
        if isinstance(table, str):
            if not (match := GIVEN_UP.search(table)):
                continue
            reasons.append(match[0])
        elif not table["charset"]:
            assert table["columns"] == court.live_tables()[name]["columns"]
            reasons.append("only the default character set is not known")
        else:
            continue
        court.drop(name)
    return reasons


def run_random_ddl(mysql, seed):
    generator = Generator(seed, folds_names=mysql.value("SELECT @@lower_case_table_names") != 0)
    with Court(mysql) as court, mysql.connect() as session:
        for database in DATABASES:
            execute(session, f"CREATE DATABASE {database}")
        execute(session, f"USE {DATABASES[0]}; SET foreign_key_checks = 0")
        accepted = refused = 0
        given_up = Counter()
        while accepted < STATEMENTS:
            statement = generator.statement(court.actual)
            try:
                execute(session, statement)
            except pymysql.MySQLError as error:
                if FIRST_CLIENT_ERROR <= error.args[0] <= LAST_CLIENT_ERROR:
                    pytest.fail(f"{error} in {statement}")
                refused += 1
                assert refused < 100 + 5 * accepted, f"too much is refused, such as {statement}"
                continue
            accepted += 1
            generator.database, mode = execute(session, "SELECT DATABASE(), @@sql_mode")[0]
            generator.ansi_quotes = "ANSI_QUOTES" in mode
            given_up.update(drop_tables_given_up(court))
            court.check(f"seed {seed}, statement {accepted}, sql_mode {mode}:\n{statement}")
        for database in DATABASES:
            execute(session, f"DROP DATABASE IF EXISTS {database}")
        court.check("after the databases were dropped")
        print(f"{accepted} accepted, {refused} refused, given up: {dict(given_up)}")
        assert given_up.total() <= 3 + accepted // 100


@pytest.mark.parametrize("version", VERSIONS)
def test_model_equals_the_server_after_each_random_statement(shared_mysql, version):
    # With GTIDs, 5.7 refuses CREATE ... SELECT.
    run_random_ddl(shared_mysql(version, gtids=False), SEED * 10 + VERSIONS.index(version))


def test_model_equals_a_server_with_lower_case_table_names(shared_mysql):
    # Only 5.7 lets the setting change once the data folder exists.
    run_random_ddl(shared_mysql(VERSIONS[0], "--lower-case-table-names=1", gtids=False), SEED)


@pytest.mark.parametrize("version", VERSIONS)
def test_model_equals_the_server_after_each_case(shared_mysql, version):
    mysql = shared_mysql(version, gtids=False)
    cases = [
        case
        for case in sorted((DATA / "cases").glob("*.sql"))
        if mysql.series in case.read_text("utf-8").splitlines()[1] and case.stem != "tagged_gtid"
    ]
    assert len(cases) > 20
    for case in cases:
        with Court(mysql) as court:
            mysql.run_script(case)
            court.check(case.name)
            assert court.model


@pytest.mark.parametrize("version", VERSIONS)
def test_tables_are_unknown_where_the_binlog_does_not_tell(shared_mysql, version):
    mysql = shared_mysql(version, gtids=False)
    with Court(mysql) as court, mysql.connect() as session:
        execute(
            session,
            """CREATE DATABASE untold CHARSET latin1; USE untold;
            CREATE TABLE shadowed (a INT); CREATE TABLE bystander (a INT);
            SET binlog_format = STATEMENT;
            CREATE TEMPORARY TABLE shadowed (b INT); ALTER TABLE shadowed ADD c INT FIRST;
            CREATE TABLE like_shadow LIKE shadowed; DROP TABLE shadowed;
            CREATE TEMPORARY TABLE bystander (b INT); DROP TABLE bystander;
            CREATE TABLE from_query SELECT 1 AS n;
            SET binlog_format = ROW;
            CREATE TEMPORARY TABLE source (v TEXT) CHARSET gbk;
            CREATE TABLE like_temporary LIKE source;
            SET sql_mode = ANSI; CREATE TABLE ansi (v TEXT) CHARSET gbk SELECT 1 AS n""",
        )
        court.follow()
        actual = court.live_tables()
        assert court.model.keys() == actual.keys()
        assert court.model.pop("untold.bystander") == actual["untold.bystander"]
        assert all(str(table).startswith("unknown: ") for table in court.model.values())
