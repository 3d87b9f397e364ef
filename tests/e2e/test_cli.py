"""The commands tail, decode and check, and the command line itself."""

import json
import re
import signal

import pytest

from harness.client import ids
from harness.mysql import PASSWORD, USER
from harness.paths import MILLRACE
from harness.process import Process, run
from harness.server import environment, millrace

CHANGES = (
    "INSERT INTO t VALUES (1, 'é🙂'); UPDATE t SET v = 'changed'; DELETE FROM t;"
    "ALTER TABLE t ADD at TIMESTAMP NULL; INSERT INTO t VALUES (2, NULL, '2024-01-01 00:00:00')"
)


def flat_messages(output):
    return [json.loads(line) for line in output.split("\n")[:-1]]


def assert_flat_changes(messages, hour="00"):
    assert [(message["type"], message["data"], message["old"]) for message in messages] == [
        ("INSERT", [{"id": "1", "v": "é🙂"}], None),
        ("UPDATE", [{"id": "1", "v": "changed"}], [{"v": "é🙂"}]),
        ("DELETE", [{"id": "1", "v": "changed"}], None),
        ("ALTER", None, None),
        ("INSERT", [{"id": "2", "v": None, "at": f"2024-01-01 {hour}:00:00"}], None),
    ]


def assert_readable_changes(output, mysql):
    words = f"INSERT.*{mysql.database}.t.*é🙂.*UPDATE.*changed.*DELETE.*ADD at.*2024-01-01"
    assert re.search(words, output, re.DOTALL), output


@pytest.fixture
def tail():
    """Starts the command, and waits until it follows."""
    started = []

    def start(*arguments, env=None):
        process = Process([MILLRACE, "tail", *arguments], environment(env))
        started.append(process)
        process.wait_for(lambda: "following " in process.log, "it followed")
        return process

    yield start
    for process in started:
        process.kill()
        assert PASSWORD not in process.log + process.output


def finish(process, how=signal.SIGINT):
    """Waits for the last of CHANGES, and returns the output."""
    process.wait_for(lambda: "2024-01-01" in process.output, "the last row was printed")
    assert process.stop(how) == 0
    return process.output


def test_version():
    result = millrace("--version")
    assert result.returncode == 0
    assert re.search(r"\d+\.\d+\.\d+", result.stdout)


@pytest.mark.parametrize("command", ["serve", "tail", "decode", "check"])
def test_help_has_examples(command):
    for result in (millrace("--help"), millrace(command, "--help")):
        assert result.returncode == 0
        assert re.search(rf"^ +.*millrace {command} \S", result.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["unknown"],
        ["tail"],
        ["tail", f"postgres://{USER}:{PASSWORD}@127.0.0.1:none"],
        ["tail", f"mysql://{USER}:{PASSWORD}@127.0.0.1:none"],
        ["decode"],
        ["decode", "/no/such/binlog"],
        ["serve", "--conf", "/no/such/folder"],
        ["check", "--conf", "/no/such/folder"],
        ["check", "--conf", "/no/such/folder", f"canal.instance.dbPassword={PASSWORD}"],
    ],
    ids=" ".join,
)
def test_bad_usage(arguments):
    result = millrace(*arguments)
    assert result.returncode == 2
    assert result.stderr
    assert PASSWORD not in result.stdout + result.stderr


def test_tail_for_people(either_mysql, tail):
    process = tail(f"mysql://{USER}:{PASSWORD}@{either_mysql.address}")
    either_mysql.sql(CHANGES)
    assert_readable_changes(finish(process), either_mysql)


def test_tail_as_json_with_a_filter_and_a_zone(mysql, tail):
    options = ["--json", "--filter", r".*\.t", "--timezone", "Asia/Tokyo"]
    process = tail(f"mysql://{USER}@{mysql.address}", *options, env={"MILLRACE_PASSWORD": PASSWORD})
    mysql.sql("CREATE TABLE u LIKE t; INSERT INTO u VALUES (9, 'filtered');" + CHANGES)
    assert_flat_changes(flat_messages(finish(process, signal.SIGTERM)), hour="09")


def test_tail_leaves_consumers_alone(mysql, server, tail, tmp_path):
    client = server.configure(mysql).start().subscribe()
    (tmp_path / "password").write_text(PASSWORD + "\n")
    process = tail(f"mysql://{USER}@{mysql.address}", "--password-file", tmp_path / "password")
    mysql.sql(CHANGES)
    finish(process)
    assert ids(client.read_to_id(2)) == [1, 1, 2]


def test_tail_prints_no_control_characters_from_values(mysql, tail):
    process = tail(f"mysql://{USER}:{PASSWORD}@{mysql.address}")
    mysql.sql("INSERT INTO t VALUES (1, %s)", "\x1b[2J\x07 2024-01-01")
    assert not re.search("[\x1b\x07]", finish(process))


def test_tail_with_a_wrong_password(mysql):
    result = millrace("tail", f"mysql://{USER}:not-{PASSWORD}@{mysql.address}")
    assert result.returncode == 1
    assert "Access denied" in result.stderr
    assert PASSWORD not in result.stderr


def binlog_of(mysql, statements):
    """A closed file that holds just these."""
    mysql.sql("FLUSH BINARY LOGS")
    file = mysql.data / mysql.position().file
    mysql.sql(f"{statements}; FLUSH BINARY LOGS")
    return file


def test_decode_learns_tables_from_earlier_files(either_mysql):
    mysql = either_mysql
    first = binlog_of(mysql, "DROP TABLE t; CREATE TABLE t (id INT, v TEXT) CHARSET utf8mb4")
    second = mysql.data / mysql.position().file
    mysql.sql(f"{CHANGES}; FLUSH BINARY LOGS")
    result = millrace("decode", first, second, "--json")
    assert result.returncode == 0, result.stderr
    assert_flat_changes(flat_messages(result.stdout)[2:])
    assert_readable_changes(millrace("decode", first, second).stdout, mysql)
    assert millrace("decode", first, second, "--json", "--filter", r".*\.other").stdout == ""


def test_decode_needs_a_dump_for_older_tables(mysql, tmp_path):
    dump = tmp_path / "schema.sql"
    login = ["--no-defaults", f"--socket={mysql.socket}", "--user=root"]
    what = ["--no-data", "--databases", mysql.database]
    dump.write_text(run([mysql.program("mysqldump"), *login, *what]).stdout, "utf-8")
    file = binlog_of(mysql, CHANGES)

    result = millrace("decode", file, "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{mysql.database}.t" in result.stderr.replace("`", "")

    result = millrace("decode", file, "--json", "--schema", dump, "--timezone", "+02:00")
    assert result.returncode == 0, result.stderr
    assert_flat_changes(flat_messages(result.stdout), hour="02")


def test_decode_shows_statements_only_when_asked(mysql):
    statement = "INSERT INTO t VALUES (1, 'a')"
    file = binlog_of(mysql, f"SET binlog_format = STATEMENT; {statement}; SET binlog_format = ROW")
    result = millrace("decode", file)
    assert result.returncode == 1
    assert "--statements" in result.stderr
    result = millrace("decode", file, "--statements", "--json")
    assert [message["sql"] for message in flat_messages(result.stdout)] == [statement]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"fragile", b"fraGile"),
        lambda data: data[: data.index(b"fragile")],
    ],
    ids=["changed", "cut"],
)
def test_decode_names_a_damaged_event(mysql, tmp_path, damage):
    file = binlog_of(
        mysql,
        "CREATE TABLE u (v TEXT) CHARSET utf8mb4;"
        "INSERT INTO u VALUES ('whole'); INSERT INTO u VALUES ('fragile')",
    )
    events = mysql.events_since(mysql.position()._replace(file=file.name, offset=4))
    damaged = [event for event in events if event.type == "Write_rows"][-1]
    (tmp_path / file.name).write_bytes(damage(file.read_bytes()))
    result = millrace("decode", tmp_path / file.name, "--json")
    assert result.returncode == 1
    assert f"{file.name}:{damaged.offset}" in result.stderr
    assert [message["data"] for message in flat_messages(result.stdout)] == [None, [{"v": "whole"}]]


def test_decode_refuses_what_is_not_a_binlog(tmp_path):
    (tmp_path / "notes.txt").write_text("not a binlog, though long enough to hold an event header")
    result = millrace("decode", tmp_path / "notes.txt")
    assert result.returncode in (1, 2)
    assert "notes.txt" in result.stderr


def check(server, *arguments, env=None):
    result = millrace("check", "--conf", server.conf, *arguments, env=env)
    print(result.stdout, result.stderr)
    assert PASSWORD not in result.stdout + result.stderr
    return result


def lines(result, verdict):
    return "\n".join(re.findall(rf"^ *{verdict}\b.*", result.stdout, re.MULTILINE))


def test_check_shows_values_with_origins_and_the_matching_tables(mysql, server):
    mysql.sql("CREATE TABLE unmatched LIKE t")
    server.configure(mysql, {"filter.regex": rf"{mysql.database}\.t"})
    result = check(server, "-Dcanal.instance.gtidon=true", env={"canal.auto.scan.interval": "9"})
    assert result.returncode == 0
    assert lines(result, "ok")
    assert not lines(result, "FAIL")
    for shown in (
        rf"canal\.instance\.master\.address.*{mysql.address}.*instance\.properties:1",
        r"canal\.instance\.gtidon.*true.*command line",
        r"canal\.auto\.scan\.interval.*9.*environment",
        r"canal\.instance\.memory\.buffer\.size.*16384.*default",
        rf"{mysql.database}\.t\b",
    ):
        assert re.search(shown, result.stdout)
    assert "unmatched" not in result.stdout
    assert [path.name for path in (server.conf / "example").iterdir()] == ["instance.properties"]


@pytest.mark.parametrize("missing", ["SELECT", "REPLICATION SLAVE", "REPLICATION CLIENT"])
def test_check_names_a_missing_privilege(mysql, server, missing):
    user = f"user_{mysql.database}"
    mysql.create_account(user)
    mysql.sql(f"REVOKE {missing} ON *.* FROM {user}")
    result = check(server.configure(mysql, {"dbUsername": user}))
    assert result.returncode == 1
    assert missing in lines(result, "FAIL")
    assert "GRANT" in result.stdout


def test_check_fails_on_a_wrong_password(mysql, server):
    result = check(server.configure(mysql, {"dbPassword": f"not-{PASSWORD}"}))
    assert result.returncode == 1
    assert "Access denied" in lines(result, "FAIL")


def test_check_fails_on_the_binlog_format(mysql, server):
    with mysql.settings(binlog_format="MIXED"):
        result = check(server.configure(mysql))
    assert result.returncode == 1
    assert "binlog_format" in lines(result, "FAIL")


def test_check_finds_a_replica_id_clash(mysql, server):
    result = check(server.configure(mysql, {"mysql.slaveId": mysql.server_id}))
    assert "slaveId" in lines(result, "(?:warn|FAIL)")


def test_check_warns_of_short_retention(mysql, server):
    with mysql.settings(binlog_expire_logs_seconds=600):
        result = check(server.configure(mysql))
    assert result.returncode == 0
    assert "binlog_expire_logs_seconds" in lines(result, "warn")


def test_check_warns_of_a_misspelt_key_and_of_a_filter_that_matches_nothing(mysql, server):
    result = check(server.configure(mysql, {"gtidOn": "true", "filter.regex": r"no\.such"}))
    assert "canal.instance.gtidon" in lines(result, "warn")
    assert "filter" in lines(result, "warn")


def test_check_runs_beside_a_server(mysql, server):
    client = server.configure(mysql).start().subscribe()
    assert check(server).returncode == 0
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]


def test_decode_refuses_a_gap_between_files(mysql):
    first, _, third = (binlog_of(mysql, f"CREATE TABLE gap{n} (a INT)") for n in range(3))
    result = millrace("decode", first, third)
    assert (result.returncode, result.stdout) == (2, "")
    assert "none missing" in result.stderr


def test_decode_refuses_names_that_are_not_utf8(mysql, tmp_path):
    script = tmp_path / "schema.sql"
    script.write_text("USE d; CREATE TABLE t (`größe` INT);", "cp1252")
    result = millrace("decode", "--schema", script, binlog_of(mysql, "CREATE TABLE u (a INT)"))
    assert result.returncode == 2
    assert "save the file as UTF-8" in result.stderr
