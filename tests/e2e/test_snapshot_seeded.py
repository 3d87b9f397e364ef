"""A snapshot under random writes, DDL and kills. SNAPSHOT_SEEDS=1-50 runs other seeds."""

import contextlib
import itertools
import os
import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.loaded import INITIAL, RATE, is_loaded, stored_cursor, stored_progress, take
from harness.mysql import VERSIONS, execute
from harness.process import wait_until

FIRST_SEED, LAST_SEED = map(int, os.environ.get("SNAPSHOT_SEEDS", "1-1").split("-"))
SOURCES = [*itertools.product(VERSIONS, ["gtid", "file"]), ("mariadb", "gtid")]
IDS = 600
WRITERS = 3
KILLS = 2
DDL_KINDS = ["add", "key", "swap", "rename", "ghost", "drop", "hidden ghost", "rotate", "truncate"]
KEYS = ["id", "k", "k, id", "id DESC"]
# A duplicate key, a missing table, a lock wait, a deadlock, a changed table, an XA rollback.
RACES = {1062, 1146, 1205, 1213, 1412, 1614}


class Workload:
    """Both `id` and `k` stay unique, whichever is the key. Names with `_` are filtered out."""

    def __init__(self, mysql, seed):
        self.mysql = mysql
        self.seed = seed
        self.random = random.Random(seed)
        self.tables = ["a", "m", "x"]
        self.stopping = threading.Event()
        self.locks = [threading.Lock() for _ in range(WRITERS)]
        self.numbers = itertools.count()
        for table in self.tables:
            mysql.sql(
                f"CREATE TABLE {table} (id INT NOT NULL, k VARCHAR(20) NOT NULL, v INT,"
                " PRIMARY KEY (id), UNIQUE (id), UNIQUE (k));"
                f"INSERT INTO {table} VALUES "
                + ",".join(f"({n}, 'k{n * 7 % IDS}', 0)" for n in range(0, IDS, 2))
            )

    def contents(self):
        found = {}
        for table in self.tables:
            names = [column[0] for column in self.mysql.sql(f"SHOW COLUMNS FROM {table}")]
            found[table] = {
                str(row[0]): dict(zip(names, map(str, row), strict=True))
                for row in self.mysql.sql(f"SELECT * FROM {table}")
            }
        return found

    def change(self, dice, table):
        one, other, value = dice.randrange(IDS), dice.randrange(IDS), next(self.numbers)
        insert = f"INSERT INTO {table} (id, k, v) VALUES ({one}, 'k{other}', {value})"
        return dice.choice(
            [
                insert,
                insert.replace("INSERT", "REPLACE"),
                f"{insert}, ({one + 1}, 'n{value}', 0) ON DUPLICATE KEY UPDATE id = id + 1",
                f"UPDATE {table} SET v = {value} WHERE id BETWEEN {one} AND {one + 60}",
                f"UPDATE {table} SET v = {value} WHERE id BETWEEN {one} AND {one + 60}",
                f"UPDATE {table} SET id = {other} WHERE id = {one}",
                f"UPDATE {table} SET k = '{dice.choice('aKz')}{other}' WHERE id = {one}",
                f"DELETE FROM {table} WHERE id = {one}",
            ]
        )

    def write(self, number):
        dice = random.Random(f"{self.seed} {number}")
        with self.mysql.connect(database=self.mysql.database) as session:
            while not self.stopping.wait(0.004):
                xid = f"'x{next(self.numbers)}'"
                begin, commit, undo = "BEGIN", "COMMIT", ["ROLLBACK"]
                if dice.random() < 0.1:
                    begin, undo = f"XA START {xid}", [f"XA END {xid}", f"XA ROLLBACK {xid}"]
                    commit = f"XA END {xid}; XA PREPARE {xid}; XA COMMIT {xid}"
                with self.locks[number]:
                    table = dice.choice(self.tables)
                    changes = [self.change(dice, table) for _ in range(dice.randint(1, 3))]
                    try:
                        execute(session, ";".join([begin, *changes, commit]))
                    except pymysql.MySQLError as error:
                        if error.args[0] not in RACES:
                            raise
                        for statement in undo:
                            with contextlib.suppress(pymysql.MySQLError):  # A deadlock did it.
                                execute(session, statement)

    def sql(self, statement):
        """An online ALTER fails at a duplicate key that a writer has only tried."""
        try:
            return self.mysql.sql(statement)
        except pymysql.IntegrityError:
            return self.mysql.sql(f"{statement}, LOCK = SHARED")

    def alter(self, kind, table):
        sql, number = self.sql, next(self.numbers)
        other = self.random.choice([name for name in self.tables if name != table])
        with contextlib.ExitStack() as stack:
            for lock in self.locks if "ghost" in kind else []:  # No write may miss the ghost.
                stack.enter_context(lock)
            if kind == "add":
                sql(f"ALTER TABLE {table} ADD c{number} INT DEFAULT 7 AFTER id")
            elif kind == "drop":
                extra = sql(f"SHOW COLUMNS FROM {table} LIKE 'c%'")
                clause = f"DROP {extra[0][0]}" if extra else f"ADD c{number} INT DEFAULT 7"
                sql(f"ALTER TABLE {table} {clause}")
            elif kind == "key":
                key = self.random.choice(KEYS)
                sql(f"ALTER TABLE {table} DROP PRIMARY KEY, ADD PRIMARY KEY ({key})")
            elif kind == "truncate":
                sql(f"TRUNCATE {table}")
            elif kind == "swap":
                sql(f"RENAME TABLE {table} TO spare, {other} TO {table}, spare TO {other}")
            elif kind == "rename":
                name = f"{self.random.choice('agz')}{number}"
                sql(f"RENAME TABLE {table} TO {name}")
                self.tables[self.tables.index(table)] = name
            elif kind == "rotate":
                sql("FLUSH BINARY LOGS")
            else:
                ghost, old = ("gho", "del") if kind == "ghost" else ("_gho", "_del")
                sql(
                    f"CREATE TABLE {ghost} LIKE {table}; INSERT INTO {ghost} SELECT * FROM {table};"
                    f"RENAME TABLE {table} TO {old}, {ghost} TO {table}; DROP TABLE {old}"
                )


class Replay:
    """`truth` is the tables at each place: their first rows and the logged changes. `copy` starts
    empty, and ignores changes to rows that it lacks."""

    def __init__(self, first):
        self.truth = first
        self.copy = {table: {} for table in first}
        self.seen = Counter()

    def take(self, entry):
        if entry.change.isDdl:
            self.seen["ddl"] += 1
            for tables in (self.truth, self.copy):
                self.follow(tables, entry.change.sql)
        elif entry.change.rowDatas:
            self.change(entry, self.truth[entry.table], self.copy[entry.table])

    def change(self, entry, truth, copy):
        for old, new in itertools.zip_longest(entry.before, entry.after):
            if is_loaded(entry):
                assert new == truth.get(new["id"]), f"{entry} is not as the table is there"
                copy[new["id"]] = new
                continue
            is_held = not old or old["id"] in copy
            self.seen["held" if is_held else "lacking"] += 1
            if old:
                assert truth.pop(old["id"]) == old
                assert copy.pop(old["id"], old) == old
            if new:
                truth[new["id"]] = new
                if is_held:
                    copy[new["id"]] = new

    @staticmethod
    def follow(tables, sql):
        if "_gho" in sql or "_del" in sql:  # The table has the same rows afterwards.
            return
        if sql.startswith("RENAME"):
            for old, new in re.findall(r"(\w+) TO (\w+)", sql):
                tables[new] = tables.pop(old)
        elif found := re.match(r"(?:TRUNCATE|CREATE TABLE) `?(\w+)", sql):
            tables[found[1]] = {}
        elif found := re.match(r"DROP TABLE `?(\w+)", sql):
            del tables[found[1]]
        elif found := re.match(r"ALTER TABLE (\w+) (ADD|DROP) (c\d+)", sql):
            table, action, column = found.groups()
            for key, row in tables[table].items():
                tables[table][key] = {name: row[name] for name in row if name != column}
                if action == "ADD":
                    tables[table][key][column] = "7"
        else:
            assert "PRIMARY KEY" in sql


def before_cursor(entries, cursor):
    """Leaves out what will come again, so that no repeat makes up for a gap."""
    position = cursor.get("acknowledged", cursor["position"])
    place = position["file"], position["offset"]
    rows_left = cursor.get("snapshot", {}).get("rows", 0)
    in_chunk = False
    for index, entry in enumerate(entries):
        if entry.kind in ("BEGIN", "END"):
            in_chunk = entry.kind == "BEGIN" and is_loaded(entry)
        if in_chunk:
            rows_left -= len(entry.after)
        if rows_left < 0 or (not is_loaded(entry) and entry.position >= place):
            return entries[: index - (rows_left < 0)]
    return entries


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
@pytest.mark.parametrize(("version", "mode"), SOURCES)
def test_the_stream_gives_the_tables(request, source, server, version, mode, seed):
    if version == "mariadb":
        mysql = request.getfixturevalue("mariadb")
    else:
        mysql = source(version, gtids=mode == "gtid")
    workload = Workload(mysql, f"{version} {mode} {seed}")
    replay = Replay(workload.contents())
    keys = {"filter.regex": rf"{mysql.database}\.[a-z].*", RATE: 900, **INITIAL}
    client = server.configure(mysql, keys).start().subscribe()
    dice = workload.random
    faults = [*DDL_KINDS, *["kill"] * KILLS]
    dice.shuffle(faults)
    entries = []
    due = 0

    def step():
        """One fault for each 50 rows, which leaves the last to the load by itself."""
        nonlocal client, entries, due
        entries += take(client)
        progress = stored_progress(server)
        if faults and progress.get("rows", 0) > due and not progress["done"]:
            due += 50
            if (fault := faults.pop()) == "kill":
                server.kill()
                entries = before_cursor(entries, stored_cursor(server))
                client = server.start().subscribe()
            else:
                under_way = [name for _, name in progress["taken"][:1] if name in workload.tables]
                workload.alter(fault, dice.choice(under_way * 5 + workload.tables))
        return progress.get("done")

    with ThreadPoolExecutor(WRITERS) as threads:
        writers = [threads.submit(workload.write, number) for number in range(WRITERS)]
        try:
            wait_until(step, "the snapshot")
        finally:
            workload.stopping.set()
        for writer in writers:
            writer.result()
    mysql.sql("INSERT INTO t VALUES (-1, 'the end')")
    entries += client.read_to_id(-1)

    for entry in entries:
        if entry.table != "t":
            replay.take(entry)
    expected = workload.contents()
    assert replay.truth == expected
    assert replay.copy == expected
    assert min(replay.seen[what] for what in ("ddl", "held", "lacking")) > 0
