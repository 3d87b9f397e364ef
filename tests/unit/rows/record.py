#!/usr/bin/env python3
"""Records recorded/<series>.* from a throwaway MySQL on this machine: record.py PORT [UPDATES].

<series>.binlog is what the scenarios below logged, and <series>.select.jsonl what the tables held
afterwards, with their column types. MySQL 9 also gives charsets.jsonl. Needs PyMySQL.
"""

import hashlib
import json
import random
import shutil
import sys
from pathlib import Path

import pymysql

FOLDER = Path(__file__).parent / "recorded"
UNICODE = ("binary", "ucs2", "utf16", "utf16le", "utf32", "utf8", "utf8mb3", "utf8mb4")
SHOWN_AS = {"bit": "{} + 0", "enum": "{} + 0", "set": "{} + 0", "vector": "UNHEX(HEX({}))"}
SAMPLE = "a[\\]~ é ß € ą Ж Ω ש ع ก ა Ա 中 丂 ｱ あ 한 😀"

COMMON = r"""
CREATE TABLE shapes (id INT PRIMARY KEY, y YEAR, s INT, u BIGINT UNSIGNED, b BIT(9),
  d DECIMAL(20,4) UNSIGNED, g POINT, l VARCHAR(300) CHARSET latin1, c0 CHAR(0), c CHAR(200),
  x BINARY(255), vb VARCHAR(4) CHARSET binary, t TEXT(100), bl BLOB(70000), n NCHAR(3),
  e ENUM('é','it''s','a\\b') CHARSET latin1, st SET('x','y') CHARSET gbk, dt DATETIME(3),
  tm TIME(5), ts TIMESTAMP(1) NULL, `Ünï` SERIAL, gen INT AS (s + 1) VIRTUAL);
INSERT INTO shapes VALUES (1, 2155, -1, 18446744073709551615, 257, 2.5, POINT(1, 2), 'é', '', 'c ',
  0xFF00, 0x80, 't', 0xFE, 'n', 2, 3, '2024-00-00 01:02:03.004', '-00:00:00.00001',
  '2038-01-19 03:14:07.9', 7, DEFAULT);
CREATE TABLE promoted (id INT NOT NULL, v INT, UNIQUE KEY (id));
INSERT INTO promoted VALUES (1, 2);
CREATE TABLE prefixed (v INT, t VARCHAR(20), id INT, PRIMARY KEY (id, t(3)));
INSERT INTO prefixed VALUES (1, 'abcdef', 2);
CREATE TABLE parts (id INT PRIMARY KEY, v INT) PARTITION BY HASH (id) PARTITIONS 3;
INSERT INTO parts VALUES (1, 1), (2, 2), (3, 3);
UPDATE parts SET id = id + 10;
DELETE FROM parts WHERE id = 12;
CREATE TABLE opaque (id INT PRIMARY KEY, j JSON);
INSERT INTO opaque VALUES (1, JSON_ARRAY(CAST('0000-00-00' AS DATE), CAST('-838:59:59' AS TIME),
  CAST('0000-00-00 00:00:00' AS DATETIME), CAST('-00:00:00.5' AS TIME(1)), 1 / 3, -0.50, x'')),
  (2, (SELECT JSON_ARRAY(y, b, ts, d, u, vb, bl) FROM shapes)),
  (3, CONCAT(REPEAT('[', 99), REPEAT(']', 99)));
CREATE TEMPORARY TABLE letters (b VARBINARY(58)) SELECT REPEAT('a', 58) b;
CREATE TABLE long_opaque (j JSON);
INSERT INTO long_opaque VALUES (JSON_ARRAY((SELECT b FROM letters)));
CREATE TABLE no_json (id INT, j JSON NOT NULL);
INSERT INTO no_json (id) VALUES (1);
CREATE TABLE virtual_json (id INT PRIMARY KEY, j JSON, v JSON AS (JSON_EXTRACT(j, '$.a')) VIRTUAL);
INSERT INTO virtual_json (id, j) VALUES (1, '{"a": [1, 2, "abc"]}');
UPDATE virtual_json SET j = '{"a": [5]}';
UPDATE virtual_json SET j = '{"a": {"k": "a longer value"}}';
CREATE TABLE images (id INT PRIMARY KEY, v INT, t TEXT, w INT);
INSERT INTO images VALUES (1, 1, 'text', NULL);
UPDATE images SET w = 5;
SET binlog_row_image = NOBLOB;
UPDATE images SET v = 2;
SET binlog_row_image = MINIMAL;
UPDATE images SET v = 3, w = NULL;
DELETE FROM images;
CREATE TABLE defaults (v INT DEFAULT 3);
INSERT INTO defaults VALUES ();
SET binlog_row_image = FULL
"""

SINCE_8 = r"""
CREATE TABLE hidden (id INT PRIMARY KEY, s VARCHAR(5), j JSON, i INT INVISIBLE DEFAULT 7,
  KEY ((id + 1)), KEY ((LOWER(s))), KEY ((CAST(j->'$.a' AS UNSIGNED ARRAY))));
ALTER TABLE hidden ADD z INT UNSIGNED;
INSERT INTO hidden VALUES (1, 'A', '{"a": [1]}', 9);
UPDATE hidden SET s = 'B';
CREATE TABLE expressions (id INT PRIMARY KEY, other JSON, `j k` JSON);
INSERT INTO expressions VALUES (1, '[]', JSON_OBJECT('a', 1, 'it''s', 2, 'c', JSON_ARRAY(1, 2),
  'pad', REPEAT('x', 200)));
SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL;
UPDATE expressions SET `j k` = JSON_REMOVE(JSON_SET(`j k`, '$.a', 'x', '$."it''s"', 3, '$.n', TRUE,
  '$.c[2]', JSON_ARRAY(4)), '$.c[0]');
UPDATE expressions SET other = '[1]', `j k` = JSON_REMOVE(`j k`, '$.absent');
SET binlog_row_image = FULL
"""

SINCE_9 = """
CREATE TABLE vectors (id INT PRIMARY KEY, v VECTOR(2), l CHAR(2) CHARSET latin1, w VECTOR);
INSERT INTO vectors VALUES (1, TO_VECTOR('[1, -2]'), 'é', NULL)
"""

cursor = pymysql.connect(
    host="127.0.0.1", port=int(sys.argv[1]), user="root", autocommit=True, conv={}
).cursor()


def run(sql):
    cursor.execute(sql)
    return cursor.fetchall()


def run_all(script):
    for statement in script.split(";"):
        run(statement)


def quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def write_lines(name, items):
    lines = (json.dumps(item, ensure_ascii=False) + "\n" for item in items)
    (FOLDER / name).write_text("".join(lines), encoding="utf-8")


def patch_at_random(updates):
    """Each update's new document shows as the old one of the next."""
    pick = random.Random(1).choice
    keys = ["a", "b", "zz", "é", '"x y"', r'"q\"\\\n\u0001"', '""', '"1"', '"a.b[0]"']
    legs = [f".{key}" for key in keys] + ["[0]", "[1]", "[2]", "[9]", "[last]", "[last-1]"] * 2
    values = ["1", "-70000", '"s"', "null", "[1, [2, 3], {}]", '{"a": {"b": 1}, "zz": [0]}']
    start = '{"a": {"a": [1, 2], "b": 1}, "b": [[1], {"a": 2}, 3], "padding": "%s"}' % ("x" * 100)
    run("CREATE TABLE patched (id INT PRIMARY KEY, n INT, j JSON)")
    for n in range(updates):
        if n % 10 == 0:
            run(f"INSERT INTO patched VALUES ({n // 10}, -1, '{start}')")
        value = "j"
        for _ in range(pick([1, 3, 6])):
            function = pick(["SET", "SET", "SET", "REPLACE", "REMOVE"])
            path = "$." + pick(["a", "b", pick(keys)])
            path += "".join(pick(legs) for _ in range(pick([0, 1, 1, 1, 1, 2, 2, 3])))
            new = "" if function == "REMOVE" else f", CAST('{pick(values)}' AS JSON)"
            value = f"JSON_{function}({value}, {quoted(path)}{new})"
        run(f"UPDATE patched SET n = {n}, j = {value} WHERE id = {n // 10}")


def select_all():
    for (table,) in run("SHOW TABLES"):
        types = {name: text for name, text, *_ in run(f"SHOW COLUMNS FROM {table}")}
        columns = (SHOWN_AS.get(t.split("(")[0], "{}").format(f"`{c}`") for c, t in types.items())
        rows = [
            {
                c: {"hex": v.hex()} if isinstance(v, bytes) else v
                for c, v in zip(types, row, strict=True)
            }
            for row in run(f"SELECT {', '.join(columns)} FROM {table}")
        ]
        yield {"table": table, "types": types, "rows": rows}


def charset_digests(charsets):
    """The SHA-256 of each short sequence that is one character but '?', and its UTF-8, in order."""
    run("CREATE TABLE byte (b BINARY(1))")
    run("INSERT INTO byte VALUES " + ", ".join(f"(0x{n:02x})" for n in range(256)))
    forms = ["a.b raw FROM byte a", "CONCAT(a.b, b.b) raw FROM byte a, byte b"]
    forms.append("CONCAT(0x8F, a.b, b.b) raw FROM byte a, byte b")
    for name, _, _, max_bytes in charsets:
        if name in UNICODE:
            continue
        digest = hashlib.sha256()
        for form in forms[: min(int(max_bytes), 3)]:
            # The blank tells a character from one that is cut short.
            text = f"CONVERT(CONVERT(CONCAT(raw, ' ') USING {name}) USING utf8mb4)"
            for raw, utf8 in run(
                f"SELECT raw, {text} FROM (SELECT {form}) t WHERE CHAR_LENGTH({text}) = 2 "
                f"AND CAST(CONVERT(raw USING {name}) AS BINARY) = raw ORDER BY raw"
            ):
                if utf8[0] != "?":
                    digest.update(raw + utf8[0].encode())
        line = {"charset": name, "max_bytes": int(max_bytes), "sha256": digest.hexdigest()}
        if name == "gb18030":
            letters, digits = range(0x81, 0xFF), range(0x30, 0x3A)
            raw = b"".join(
                bytes((a, b, c, d))
                for a in letters
                for b in digits
                for c in letters
                for d in digits
            )
            text = f"CONVERT(_gb18030 0x{raw.hex()} USING utf8mb4)"
            line["four_byte_sha256"] = run(f"SELECT SHA2({text}, 256)")[0][0]
        yield line


def main():
    version = tuple(int(part) for part in run("SELECT VERSION()")[0][0].split(".")[:2])
    series = "{}.{}".format(*version)
    charsets = sorted(run("SHOW CHARACTER SET"))
    if version >= (8, 0):
        run("SET GLOBAL binlog_row_metadata = FULL")
    else:
        run("SET GLOBAL log_bin_use_v1_row_events = ON")
    run_all("SET sql_mode = '', time_zone = '+00:00'; DROP DATABASE IF EXISTS r; FLUSH LOGS")
    run_all("CREATE DATABASE r CHARSET utf8mb4; USE r;" + COMMON)

    columns = [f"c_{name} CHAR(99) CHARSET {name}" for name, *_ in charsets]
    run(f"CREATE TABLE charsets (id INT PRIMARY KEY, {', '.join(columns)})")
    run(f"INSERT INTO charsets VALUES (1{f', {quoted(SAMPLE)}' * len(columns)})")
    if version >= (8, 0):
        run_all(SINCE_8)
        patch_at_random(int(sys.argv[2]) if len(sys.argv) > 2 else 60)
    if version >= (9, 0):
        run_all(SINCE_9)

    binlog = Path(run("SELECT @@log_bin_basename")[0][0]).with_name(run("SHOW BINARY LOGS")[-1][0])
    run("FLUSH LOGS")
    shutil.copyfile(binlog, FOLDER / f"{series}.binlog")
    write_lines(f"{series}.select.jsonl", select_all())
    if version >= (9, 0):
        write_lines("charsets.jsonl", charset_digests(charsets))


main()
