"""Conf folders, data folders and the life of destinations."""

import shutil
import socket

import pytest

from harness.client import RefusedError, ids, rows
from harness.mysql import PASSWORD, USER, MySql
from harness.paths import DATA
from harness.server import millrace, write_properties


def use_shipped_conf(server, mysql):
    """Returns the arguments that move it from Canal's fixed ports and account to the test's."""
    shutil.copytree(DATA / "conf", server.conf, dirs_exist_ok=True)
    return (
        "-Dcanal.port=0",
        "-Dcanal.metrics.pull.port=0",
        f"-Dcanal.instance.master.address={mysql.address}",
        f"-Dcanal.instance.dbUsername={USER}",
        f"-Dcanal.instance.dbPassword={PASSWORD}",
    )


def test_canals_shipped_configuration_starts(mysql, server):
    arguments = use_shipped_conf(server, mysql)
    server.launch(*arguments).wait_for_start()
    assert "listening on 127.0.0.1:" in server.log
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(server.subscribe(r".*\..*").read_to_id(1)) == [1]
    server.stop()
    assert server.cursor()["position"] == mysql.position().offset


def test_files_saved_on_windows_give_the_same_result(mysql, server):
    mysql.sql("CREATE TABLE größe LIKE t")
    server.configure(mysql, {"filter.regex": r"none\.none , .*\.größe"})
    for path in server.conf.rglob("*.properties"):
        text = path.read_text("utf-8").replace("=", " = ").replace("\n", " \r\n")
        path.write_text(text, "utf-8-sig")
    client = server.start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO größe VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]


def test_the_password_may_come_from_a_placeholder_or_a_file(mysql, server):
    password_file = server.conf / "password"
    password_file.write_text(PASSWORD + "\n")
    server.configure(mysql, {"dbPassword": "${DB_PASSWORD}"}, "variable")
    from_file = {"dbPassword": None, "millrace.instance.dbPasswordFile": password_file}
    server.configure(mysql, from_file, "file").start(env={"DB_PASSWORD": PASSWORD})
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    for name in ("variable", "file"):
        assert ids(server.subscribe(name=name).read_to_id(1)) == [1]


@pytest.mark.parametrize(
    ("arguments", "env", "table"),
    [
        ([], {}, "file"),
        ([], {"canal.instance.filter.regex": r".*\.variable"}, "variable"),
        (
            [r"-Dcanal.instance.filter.regex=.*\.argument"],
            {"canal.instance.filter.regex": r".*\.variable"},
            "argument",
        ),
    ],
)
def test_arguments_beat_variables_which_beat_files(mysql, new_server, arguments, env, table):
    server = new_server({"canal.instance.filter.regex": r".*\.defaults"})
    server.configure(mysql, {"filter.regex": r".*\.file"}).start(*arguments, env=env)
    for name in ("defaults", "file", "variable", "argument"):
        mysql.sql(f"CREATE TABLE {name} LIKE t")
    assert server.subscribe().next_batch().entries[0].table == table


def test_the_scan_adds_changes_and_removes_without_touching_others(mysql, new_server):
    server = new_server({"canal.auto.scan": "true", "canal.auto.scan.interval": 1})
    steady = server.configure(mysql).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    open_batch = steady.next_batch()

    server.configure(mysql, name="added").wait_for_start("added")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert rows(server.subscribe(name="added").read_to_id(2)) == [{"id": "2", "v": "b"}]

    server.configure(mysql, {"filter.black.field": f"{mysql.database}.t:v"}, "added")
    server.wait_for_log(r"(?s)\[added\] started; .*\[added\] started; ")
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    added = server.subscribe(name="added")
    assert rows(added.read_to_id(3)) == [{"id": "3"}]

    (server.conf / "added" / "instance.properties").unlink()
    assert "should start first" in added.read_to_refusal()[1]
    assert server.cursor("added")["position"] == mysql.position().offset

    server.configure(mysql, {"master.position": "nonsense"}, "broken")
    server.wait_for_log(r"canal\.instance\.master\.position")

    steady.ack(open_batch.id)
    assert ids(steady.read_to_id(3)) == [2, 3]
    assert server.log.count("[example] started;") == 1


def test_many_destinations_on_several_sources(source, server):
    sources = [source(), source(gtids=False)]
    names = {f"d{number}": sources[number % 2] for number in range(12)}
    for name, mysql in names.items():
        mysql.sql(f"CREATE TABLE {name} LIKE t")
        server.configure(mysql, {"filter.regex": rf".*\.{name}"}, name)
    server.start()
    for name, mysql in names.items():
        mysql.sql(f"INSERT INTO {name} VALUES (1, '{name}')")
    for name in names:
        assert rows(server.subscribe(name=name).read_to_id(1)) == [{"id": "1", "v": name}]


def test_a_source_that_is_down_holds_up_no_other(mysql, server):
    with MySql() as late:
        late.kill()
        server.configure(late, name="late").configure(mysql).launch()
        client = server.subscribe()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert ids(client.read_to_id(1)) == [1]
        server.stop()
        server.launch()
        late.start()
        server.wait_for_start("late")


def test_a_lazy_destination_starts_at_its_first_subscription(mysql, new_server):
    server = new_server({"canal.instance.lazy_one.lazy": "true"})
    server.configure(mysql, name="lazy_one").configure(mysql).launch().wait_for_start()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client = server.subscribe(name="lazy_one")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]


def test_sigterm_stores_the_cursor(mysql, new_server):
    server = new_server({"canal.file.flush.period": 3_600_000})
    client = server.configure(mysql).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    server.stop()
    assert server.cursor()["position"] == mysql.position().offset


@pytest.mark.parametrize(
    "damage",
    [lambda text: b"", lambda text: text[: len(text) // 2], lambda text: bytes(len(text))],
    ids=["empty", "cut", "zeros"],
)
def test_a_damaged_meta_dat_is_not_a_fresh_start(mysql, server, damage):
    server.configure(mysql).configure(mysql, name="other").start().subscribe()
    server.stop()
    damaged = damage(server.meta_file().read_bytes())
    server.meta_file().write_bytes(damaged)

    server.launch().wait_for_log(r"example/meta\.dat")
    with pytest.raises(RefusedError, match=r"example/meta\.dat"):
        server.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(server.subscribe(name="other").read_to_id(1)) == [1]
    server.stop()
    assert server.meta_file().read_bytes() == damaged


def test_a_lost_schema_history_misnames_no_column(mysql, server):
    server.configure(mysql).start().subscribe()
    server.stop()
    kept = {"meta.dat", "instance.properties"}
    lost = [path for path in server.meta_file().parent.iterdir() if path.name not in kept]
    assert lost
    for path in lost:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    mysql.sql("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t CHANGE v w LONGTEXT")
    entries, _ = server.launch().read_to_refusal()
    assert entries == []


def test_a_second_process_on_one_data_folder_is_refused(mysql, server):
    client = server.configure(mysql).start().subscribe()
    second = millrace("serve", "--conf", server.conf)
    assert second.returncode == 3
    assert "in use by another process" in second.stderr
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]


def test_the_data_folder_may_lie_elsewhere(mysql, new_server, tmp_path):
    server = new_server({"canal.file.data.dir": tmp_path}).configure(mysql).start()
    assert (tmp_path / "example" / "meta.dat").exists()
    assert [path.name for path in (server.conf / "example").iterdir()] == ["instance.properties"]


def test_a_port_in_use_is_refused(mysql, server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = millrace("serve", "--conf", server.configure(mysql).conf, f"-Dcanal.port={port}")
    assert result.returncode == 3
    assert str(port) in result.stderr


@pytest.mark.parametrize(("key", "value"), [("canal.port", "eleven"), ("canal.serverMode", "udp")])
def test_a_bad_server_setting_is_named(server, key, value):
    settings = {"canal.ip": "127.0.0.1", "canal.port": 0, "canal.destinations": "", key: value}
    write_properties(server.conf / "canal.properties", settings)
    result = millrace("serve", "--conf", server.conf)
    assert result.returncode == 2
    assert key in result.stderr
