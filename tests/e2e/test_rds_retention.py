"""Amazon RDS purges by a setting of its own. A MySQL with its folder and table stands in."""

import pytest

from harness.mysql import DEFAULT_VERSION
from harness.paths import CACHE
from harness.process import free_port, scratch_folder
from harness.prometheus import scrape_until

TABLE = "mysql.rds_configuration"


def set_hours(mysql, hours):
    mysql.sql(
        f"CREATE TABLE IF NOT EXISTS {TABLE} (name VARCHAR(100) PRIMARY KEY, value VARCHAR(100));"
        f"REPLACE INTO {TABLE} VALUES ('binlog retention hours', %s)",
        hours,
    )


@pytest.fixture(scope="module")
def basedir():
    path = scratch_folder("rds") / "rdsdbbin" / "mysql"
    path.mkdir(parents=True)
    for name in ("lib", "share"):
        (path / name).symlink_to(CACHE / f"mysql-{DEFAULT_VERSION}" / name)
    return path


@pytest.fixture
def rds(source, basedir):
    return source(DEFAULT_VERSION, f"--basedir={basedir}")


@pytest.mark.parametrize(
    ("hours", "seconds", "finding"),
    [
        (48, 172800, "ok    retention: 2 days"),
        (2, 7200, "over 7200 seconds cannot go on; run CALL mysql.rds_set_configuration"),
        (None, 300, "warn  retention: it is not set, so RDS may purge a file within minutes"),
    ],
)
def test_check_and_the_time_to_purge_follow_the_hours(rds, new_server, hours, seconds, finding):
    set_hours(rds, hours)
    port = free_port()
    server = new_server({"canal.metrics.pull.port": port}).configure(rds)
    assert finding in server.succeed("check")
    server.start().subscribe()
    seen = scrape_until(port, lambda seen: seen.value("millrace_time_to_purge_seconds"))
    assert seen.value("millrace_time_to_purge_seconds") == seconds
    assert seen.value("millrace_source_retention_seconds") == seconds


def test_check_says_when_the_account_cannot_read_the_hours(rds, server):
    set_hours(rds, 48)
    rds.create_account("narrow", privileges="REPLICATION SLAVE, REPLICATION CLIENT")
    rds.sql(f"GRANT SELECT ON {rds.database}.* TO narrow")
    server.configure(rds, {"dbUsername": "narrow"})
    assert f"grant the account SELECT on {TABLE}" in server.succeed("check")


def test_a_copy_of_the_table_elsewhere_does_not_count(mysql, server):
    set_hours(mysql, 2)
    assert "retention: 30 days" in server.configure(mysql).succeed("check")
