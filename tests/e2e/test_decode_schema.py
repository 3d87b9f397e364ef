"""The schema scripts and old binlogs that `decode` is given."""

import json
import struct
import zlib

import pytest

from harness.process import run
from harness.server import millrace


def dump(mysql, *options):
    login = ["--no-defaults", f"--socket={mysql.socket}", "--user=root"]
    chosen = ["--no-data", *options, "--databases", mysql.database]
    return run([mysql.program("mysqldump"), *login, *chosen]).stdout


def decode(source, script, statements, folder):
    (folder / "schema.sql").write_text(script)
    source.sql(f"FLUSH BINARY LOGS; {statements}")
    binlog = source.data / source.position().file
    return millrace("decode", "--json", "--schema", folder / "schema.sql", binlog)


def last_rows(output):
    assert output.returncode == 0, output.stderr
    return json.loads(output.stdout.splitlines()[-1])["data"]


def test_a_dump_in_ansi_mode(mysql, tmp_path):
    mysql.sql(
        "CREATE TRIGGER sets_a_mode BEFORE INSERT ON t FOR EACH ROW SET @a = 1;"
        "CREATE TABLE u (n INT UNSIGNED, v TEXT); CREATE TABLE other (v TEXT) CHARSET latin1"
    )
    script = dump(mysql, "--compatible=ansi")
    output = decode(mysql, script, "INSERT INTO u VALUES (4000000000, 'é')", tmp_path)
    assert last_rows(output) == [{"n": "4000000000", "v": "é"}]
    output = decode(mysql, script, "INSERT INTO other VALUES ('é')", tmp_path)
    assert (output.returncode, "the character set latin1" in output.stderr) == (1, True)


def test_a_character_set_that_neither_dump_nor_binlog_has_is_not_guessed(source, tmp_path):
    mysql = source("5.7.20")
    output = decode(mysql, dump(mysql, "--compatible=ansi"), "INSERT t VALUES (1, 'é')", tmp_path)
    assert (output.returncode, "character set that is not known" in output.stderr) == (1, True)


def test_a_dump_of_a_database_without_tables(mysql, tmp_path):
    mysql.sql("DROP TABLE t")
    output = decode(mysql, dump(mysql), "CREATE TABLE u (v TEXT); INSERT u VALUES ('é')", tmp_path)
    assert last_rows(output) == [{"v": "é"}]
    assert "defines no table or database" in decode(mysql, "-- empty", "DO 1", tmp_path).stderr


def test_the_binlog_decides_the_grammar(mariadb, tmp_path):
    create = "CREATE TABLE u (doc JSON, day DATE DEFAULT CURDATE())"
    mariadb.sql(create)
    script = f"USE {mariadb.database}; {create}"
    output = decode(mariadb, script, "INSERT u VALUES ('[1]', '2024-01-02')", tmp_path)
    assert last_rows(output) == [{"doc": "[1]", "day": "2024-01-02"}]


@pytest.mark.parametrize("version", ["5.5.62", "5.6.51"])
def test_a_binlog_that_is_too_old_is_refused_by_its_version(tmp_path, version):
    has_checksums = version > "5.6"
    head = struct.pack("<H50sIB", 4, f"{version}-log".encode(), 0, 19) + bytes([19] * 27)
    begin = struct.pack("<IIBHH", 1, 0, 0, 0, 0) + b"\0BEGIN"
    data = b"\xfebin"
    for kind, body in ((15, head + b"\1" * has_checksums), (2, begin)):
        size = 19 + len(body) + 4 * has_checksums
        event = struct.pack("<IBIIIH", 1, kind, 1, size, len(data) + size, 0) + body
        data += event + struct.pack("<I", zlib.crc32(event)) * has_checksums
    (tmp_path / "old.000001").write_bytes(data)
    output = millrace("decode", tmp_path / "old.000001")
    assert (output.returncode, f"MySQL {version}" in output.stderr) == (1, True)
