"""MySQL judges the schema model. MILLRACE_JUDGE_STATEMENTS and _SEED give a longer or other run."""

import pytest

from harness.mysql import VERSIONS, execute
from harness.paths import DATA
from judge.schema_oracle import SchemaOracle
from judge.trial import SEED, run_random_ddl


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
        with SchemaOracle(mysql) as oracle:
            mysql.run_script(case)
            oracle.check(case.name)
            assert oracle.model


@pytest.mark.parametrize("version", VERSIONS)
def test_tables_are_unknown_where_the_binlog_does_not_tell(shared_mysql, version):
    mysql = shared_mysql(version, gtids=False)
    with SchemaOracle(mysql) as oracle, mysql.connect() as session:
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
        oracle.follow()
        actual = oracle.live_tables()
        assert oracle.model.keys() == actual.keys()
        assert oracle.model.pop("untold.bystander") == actual["untold.bystander"]
        assert all(str(table).startswith("unknown: ") for table in oracle.model.values())
