"""Runs random DDL before a SchemaOracle. MILLRACE_JUDGE_STATEMENTS and _SEED give another run."""

import os
import re
from collections import Counter

import pymysql
import pytest

from harness.mysql import MySql, execute
from judge import grammar, mariadb_grammar
from judge.generator import DATABASES, Generator
from judge.schema_oracle import SchemaOracle

STATEMENTS = int(os.environ.get("MILLRACE_JUDGE_STATEMENTS", "200"))
SEED = int(os.environ.get("MILLRACE_JUDGE_SEED", "1"))
FIRST_CLIENT_ERROR, LAST_CLIENT_ERROR = 2000, 2999
# Where the binlog lacks the facts, or the server follows no rule; docs/ddl.md lists them.
GIVEN_UP = re.compile(
    "character sets conflict|CONVERT TO leaves the size|depends on an engine"
    "|inherits a character set that is not known|failed part of the way"
    "|sql_mode=ORACLE|IF NOT EXISTS depends on keys|defines column .* twice|drops the period"
    "|names two primary keys"
)


def drop_tables_given_up(oracle: SchemaOracle) -> list[str]:
    """Drops what the model does not know for an accepted reason, and returns the reasons."""
    oracle.follow()
    reasons = []
    for name, table in oracle.model.items():
        if isinstance(table, str):
            if not (match := GIVEN_UP.search(table)):
                continue
            reasons.append(match[0])
        elif not table["charset"] and oracle.live_tables()[name]["charset"]:
            assert table["columns"] == oracle.live_tables()[name]["columns"]
            reasons.append("only the default character set is not known")
        else:
            continue
        oracle.drop(name)
    return reasons


def run_random_ddl(mysql: MySql, seed: int) -> None:
    rules = mariadb_grammar if mysql.product == "MariaDB" else grammar
    generator = Generator(rules, seed, mysql.value("SELECT @@lower_case_table_names") != 0)
    with SchemaOracle(mysql) as oracle, mysql.connect() as session:
        for database in DATABASES:
            execute(session, f"CREATE DATABASE {database}")
        execute(session, f"USE {DATABASES[0]}; SET foreign_key_checks = 0")
        accepted = refused = 0
        given_up: Counter[str] = Counter()
        while accepted < STATEMENTS:
            statement = generator.statement(oracle.actual)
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
            given_up.update(drop_tables_given_up(oracle))
            oracle.check(f"seed {seed}, statement {accepted}, sql_mode {mode}:\n{statement}")
        for database in DATABASES:
            execute(session, f"DROP DATABASE IF EXISTS {database}")
        oracle.check("after the databases were dropped")
        print(f"{accepted} accepted, {refused} refused, given up: {dict(given_up)}")
        assert given_up.total() <= 3 + accepted // 100
