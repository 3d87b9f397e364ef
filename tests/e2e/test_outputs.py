"""Outputs that files define work beside TCP clients and each other, alone and in a cluster."""

import contextlib
import json
import os
import re
import signal
import sys
import urllib.request

import pymysql
import pytest

from harness.admin import copy_keys, write_secret
from harness.client import RefusedError, ids
from harness.mysql import PASSWORD
from harness.outputs import consumer_in, destination_of, named, wait_for_consumer
from harness.paths import ROOT
from harness.process import Process, free_port, wait_until

HANG_BOUND = 4  # The shortest timeout that a pause or a stop could wait for is 5 s.
SCAN = {"canal.auto.scan": "true", "canal.auto.scan.interval": 1}
# Subscribes, prints its own address, and stays.
CLIENT = """
import signal, sys
from harness.client import Client
client = Client(int(sys.argv[1]), "example")
client.login()
client.subscribe()
client.get()
print("%s:%d" % client.socket.getsockname(), flush=True)
signal.pause()
"""


class Site:
    """One node or two, whose files are kept alike. The first leads at the start."""

    def __init__(self, mysql, target, new_server, cluster):
        self.mysql, self.target, self.cluster = mysql, target, cluster
        self.http_port = free_port()
        own = SCAN | {"canal.metrics.pull.port": self.http_port}
        self._keys = {"filter.regex": rf"{mysql.database}\..*"}
        if cluster:
            quick = {"millrace.zookeeper.session.timeout": 2000}
            self.nodes = [cluster.configure(each | quick) for each in (own, SCAN)]
            self._keys |= cluster.tsdb.settings()
        else:
            self.nodes = [new_server(own)]
        self.server = self.nodes[0]
        for node in self.nodes:
            write_secret(node, "db", PASSWORD)

    def copy(self, name, address="", **keys):
        """An output that copies the database to one whose name ends in its own."""
        rule = f"{self.mysql.database}={self.mysql.database}_{name}"
        output = copy_keys(self.target) | {"map": rule} | keys
        output["url"] = output["url"].replace(self.target.address, address or self.target.address)
        return {name: output}

    def define(self, outputs):
        for node in self.nodes:
            node.configure(self.mysql, self._keys | named(outputs))

    def start(self, outputs):
        self.define(outputs)
        self.server.start()
        for standby in self.nodes[1:]:
            standby.launch().wait_for_log("stands by")

    def insert(self, *numbers, table="t"):
        self.mysql.sql("".join(f"INSERT INTO {table} VALUES ({n}, 'a');" for n in numbers))

    def on_copy(self, name, statement):
        return self.target.sql(f"USE {self.mysql.database}_{name}; {statement}")

    def copied(self, name, table="t"):
        """The ids; None until the table is there."""
        try:
            return [row[0] for row in self.on_copy(name, f"SELECT id FROM {table} ORDER BY id")]
        except (pymysql.OperationalError, pymysql.ProgrammingError):
            return None

    def wait_for_copy(self, name, numbers, table="t"):
        wait_until(lambda: self.copied(name, table) == numbers, f"{name} to have {numbers}")

    def status(self):
        return destination_of(self.server)

    def wait_for(self, name, **members):
        return wait_for_consumer(self.server, name, **members)

    def wait_for_cursor(self, name):
        """Until it is stored at the present. A cluster's TSDB also writes to the source."""
        position = self.mysql.position()

        def is_there():
            cursor = consumer_in(self.status(), name)
            return cursor.get("file") == position.file and cursor["offset"] >= position.offset

        wait_until(is_there, f"the cursor of {name} to reach {position}")

    def wait_for_scans(self):
        """A node that met an edit only after the next one would take it for a rollback."""
        wait_until(lambda: not self.status()["warnings"], "each node to read its files")

    def starts(self):
        """How often the destination has started on any node, which takes a new term."""
        return sum(node.log.count("[example] started; ") for node in self.nodes)


@pytest.fixture
def single(mysql, target, new_server):
    return Site(mysql, target, new_server, None)


@pytest.fixture
def clustered(mysql, target, new_server, cluster):
    return Site(mysql, target, new_server, cluster)


@pytest.fixture(params=["single", "clustered"])
def site(request):
    return request.getfixturevalue(request.param)


def test_each_has_its_own_filter_snapshot_and_cursor(site, mysql, target):
    db = mysql.database
    mysql.sql("CREATE TABLE u LIKE t")
    target.sql(f"CREATE DATABASE {db}_late; CREATE TABLE {db}_late.t (id INT KEY, v LONGTEXT)")
    site.insert(1)
    site.insert(2, table="u")
    late = site.copy("late", filter=rf"{db}\.t", snapshot="never", allowEmptyTarget="true")
    site.start(site.copy("whole") | site.copy("part", filter=rf"{db}\.u") | late)
    client = site.server.subscribe()
    site.insert(3)
    site.insert(4, table="u")

    site.wait_for_copy("whole", [1, 3])
    site.wait_for_copy("whole", [2, 4], "u")
    site.wait_for_copy("part", [2, 4], "u")
    site.wait_for_copy("late", [3])
    assert ids(client.read_to_id(4, ack=False)) == [3, 4]
    for name in ("whole", "part", "late"):
        site.wait_for_cursor(name)
    assert (site.copied("part", "t"), site.copied("late", "u")) == (None, None)

    consumers = {each["name"]: each for each in site.status()["consumers"]}
    assert consumers.keys() == {"1001", "whole", "part", "late"}
    assert len({each["clientId"] for each in consumers.values()}) == 4
    assert consumers["1001"]["offset"] < consumers["whole"]["offset"]
    assert consumers["1001"]["output"] is None
    described = {"type": "mysql", "paused": False, "leftover": False, "setAside": 0}
    assert consumers["whole"]["output"] == described

    site.on_copy("whole", "DELETE FROM u")
    site.on_copy("part", "DELETE FROM u")
    site.server.succeed("snapshot", "--output", "part", "--tables", rf"{db}\.u")
    site.wait_for_copy("part", [2, 4], "u")
    site.insert(5, table="u")
    site.wait_for_copy("whole", [5], "u")
    assert ids(client.read_to_id(5, ack=False)) == [5]


def test_it_fails_over_with_the_leader(clustered):
    site = clustered
    first, second = site.nodes
    site.insert(1)
    site.start(site.copy("copy"))
    site.wait_for_copy("copy", [1])
    site.wait_for_cursor("copy")
    site.insert(2)
    first.kill()
    site.insert(3)
    site.wait_for_copy("copy", [1, 2, 3])
    assert site.status()["leader"] == second.address

    first.launch().wait_for_log("stands by")
    second.succeed("switchover", "example")
    site.insert(4)
    site.wait_for_copy("copy", [1, 2, 3, 4])
    assert site.status()["leader"] == first.address


def test_it_is_blocked_alone_and_status_exits_with_1(site):
    site.insert(1)
    site.start(site.copy("good") | site.copy("bad"))
    client = site.server.subscribe()
    site.wait_for_copy("bad", [1])
    wait_until(lambda: site.wait_for("bad").get("snapshot", {}).get("state") == "done", "its load")
    assert site.server.command("status").returncode == 0

    site.on_copy("bad", "INSERT INTO t VALUES (2, 'in the way')")
    site.insert(2)
    blocked = site.wait_for("bad", state="blocked")
    assert f"{site.mysql.database}_bad" in blocked["reason"]
    result = site.server.command("status")
    assert (result.returncode, bool(re.search(r"bad.*blocked", result.stdout))) == (1, True)

    site.insert(3)
    site.wait_for_copy("good", [1, 2, 3])
    assert ids(client.read_to_id(3)) == [2, 3]
    site.wait_for("good", state="reading")
    assert site.copied("bad") == [1, 2]

    site.on_copy("bad", "DELETE FROM t WHERE id = 2")
    site.wait_for_copy("bad", [1, 2, 3])
    site.wait_for("bad", state="reading")
    assert site.server.command("status").returncode == 0
    assert site.starts() == 1


def test_one_that_cannot_reach_its_target_keeps_the_lead_in_place(clustered, new_proxy, sever):
    site = clustered
    link = new_proxy(site.target.port)
    mend = sever(link)
    attempts = []
    link.on_connect = lambda: attempts.append(True)
    site.insert(1)
    site.start(site.copy("good") | site.copy("cut", link.address))
    client = site.server.subscribe()
    site.wait_for("cut", state="blocked", cause="target")
    site.insert(2)
    site.wait_for_copy("good", [1, 2])
    assert ids(client.read_to_id(2)) == [2]
    wait_until(lambda: len(attempts) >= 3, "further attempts")
    mend()
    site.wait_for_copy("cut", [1, 2])
    assert (site.status()["leader"], site.starts()) == (site.server.address, 1)


def test_edits_of_one_interrupt_no_other(site, mysql):
    db = mysql.database
    mysql.sql("CREATE TABLE u LIKE t")
    steady = site.copy("steady", filter=rf"{db}\.t")
    site.insert(1)
    site.start(steady)
    client = site.server.subscribe()
    site.insert(2)
    open_batch = client.next_batch()
    site.wait_for_copy("steady", [1, 2])
    term = site.status()["term"]

    site.define(steady | site.copy("added", filter=rf"{db}\.t"))
    site.wait_for_copy("added", [1, 2])
    site.wait_for_scans()

    site.insert(3, table="u")
    site.define(steady | site.copy("added"))
    site.wait_for_copy("added", [3], "u")
    site.wait_for_scans()

    site.server.succeed("output", "pause", "added")
    site.wait_for("added", state="paused")
    site.insert(4)
    site.wait_for_copy("steady", [1, 2, 4])
    assert site.copied("added") == [1, 2]
    site.server.succeed("output", "resume", "added")
    site.wait_for_copy("added", [1, 2, 4])

    site.define(steady)
    wait_until(lambda: site.wait_for("added")["output"]["leftover"], "its cursor to be left over")
    site.wait_for_scans()
    site.server.succeed("output", "remove", "added", "--yes")
    wait_until(lambda: not consumer_in(site.status(), "added"), "its cursor to go")
    site.insert(5)
    site.wait_for_copy("steady", [1, 2, 4, 5])
    assert site.copied("added") == [1, 2, 4]

    client.ack(open_batch.id)
    client.confirm()
    assert ids(open_batch.entries + client.read_to_id(5)) == [2, 3, 4, 5]
    assert (site.status()["term"], site.starts()) == (term, 1)
    for once in ("output steady starts", "output steady reads from", "output steady: applies to"):
        assert site.server.log.count(once) == 1


def test_a_tcp_client_cannot_use_its_id(single):
    site = single
    site.insert(1)
    site.start(site.copy("given", clientId=7))
    site.wait_for_copy("given", [1])
    # The first one's record on the target looks like that of `millrace apply`.
    site.define(site.copy("given", clientId=7) | site.copy("derived"))
    for name in ("derived", "given"):
        site.wait_for_copy(name, [1])
        client = site.server.connect(client_id=site.wait_for(name)["clientId"])
        client.login()
        with pytest.raises(RefusedError, match=name):
            client.subscribe()
        with pytest.raises(RefusedError, match="should subscribe first"):
            client.get()
        with contextlib.suppress(RefusedError):  # It must only have no effect.
            client.unsubscribe()
    site.insert(2)
    for name in ("derived", "given"):
        site.wait_for_copy(name, [1, 2])
        site.wait_for_cursor(name)
        assert site.wait_for(name, state="reading")["peer"] == ""


def test_apply_becomes_an_output_without_a_new_load(site, mysql, target, new_applier):
    db = mysql.database
    site.insert(1, 2)
    site.start({})
    site.server.succeed("cursor", "set", "now", "--client-id", "7", "--yes")
    site.server.succeed("snapshot", "--client-id", "7", "--tables", rf"{db}\.t")
    options = ["--client-id=7", f"--map={db}={db}_copy"]
    applier = new_applier(site.server, target, *options).start()
    site.wait_for_copy("copy", [1, 2])
    site.insert(3)
    site.wait_for_copy("copy", [1, 2, 3])
    site.wait_for_cursor("7")
    site.insert(4)
    site.wait_for_copy("copy", [1, 2, 3, 4])
    applier.kill()  # So its cursor may lie before what it has applied.
    site.on_copy("copy", "UPDATE t SET v = 'a load would undo this' WHERE id = 1")
    site.insert(5)

    site.define(site.copy("copy"))
    assert "millrace.output.copy.clientId = 7" in site.wait_for("copy", state="blocked")["reason"]
    site.wait_for_scans()
    site.define(site.copy("copy", clientId=7))
    site.wait_for_copy("copy", [1, 2, 3, 4, 5])
    site.insert(6)
    site.wait_for_copy("copy", [1, 2, 3, 4, 5, 6])
    site.wait_for_cursor("copy")
    assert site.on_copy("copy", "SELECT v FROM t WHERE id = 1") == [("a load would undo this",)]
    assert [(c["name"], c["clientId"]) for c in site.status()["consumers"]] == [("copy", 7)]


def test_a_hung_target_delays_neither_a_pause_nor_a_stop(site, new_proxy):
    link = new_proxy(site.target.port)
    site.insert(1)
    site.start(site.copy("copy", link.address + "?ssl-mode=DISABLED"))
    site.wait_for_copy("copy", [1])

    def hang_at(number):
        link.valve.shut_at(b"held up")
        site.mysql.sql(f"INSERT INTO t VALUES ({number}, 'held up')")
        wait_until(lambda: link.valve.is_shut, "the row to be on its way")

    hang_at(2)
    site.server.succeed("output", "pause", "copy")
    wait_until(lambda: site.wait_for("copy")["state"] == "paused", "the pause", HANG_BOUND)
    hung = len(link.links)
    site.server.succeed("output", "resume", "copy")
    wait_until(lambda: len(link.links) > hung, "a new run to connect", HANG_BOUND)
    link.valve.open()
    site.wait_for_copy("copy", [1, 2])

    hang_at(3)
    os.kill(site.server.process.pid, signal.SIGTERM)
    assert site.server.process.wait(HANG_BOUND) == 0
    link.valve.open()
    site.server.launch()
    site.wait_for_copy("copy", [1, 2, 3])


def test_one_that_has_never_reached_its_broker_is_not_shown_as_reading(single):
    single.start({"bi": {"type": "kafka", "url": f"kafka://127.0.0.1:{free_port()}", "topic": "t"}})

    def has_subscribed():
        shown = consumer_in(single.status(), "bi")
        return shown if shown.get("state", "away") != "away" else None

    shown = wait_until(has_subscribed, "the output to start")
    assert shown["state"] in ("disconnected", "blocked")
    assert shown["connected"] is False


def test_status_tells_who_is_connected(site):
    def own_view():
        with urllib.request.urlopen(f"http://127.0.0.1:{site.http_port}/api/status") as answer:
            return consumer_in(json.load(answer)["destinations"][0], "1001")

    site.start({})
    before = site.mysql.value("SELECT UNIX_TIMESTAMP()")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    client = Process([sys.executable, "-c", CLIENT, str(site.server.port)], environment)
    peer = client.wait_for(lambda: client.output.strip(), "it subscribed")
    shown = site.wait_for("1001", connected=True, peer=peer, state="reading")
    for view in (shown, own_view()):
        assert (view["connected"], view["peer"]) == (True, peer)
        assert before <= view["lastRequest"] <= site.mysql.value("SELECT UNIX_TIMESTAMP()")
    assert peer in site.server.succeed("status")

    client.kill()
    shown = site.wait_for("1001", connected=False, state="disconnected")
    assert shown["lastRequest"] >= before
    assert (own_view()["connected"], own_view()["state"]) == (False, "disconnected")
    assert "disconnected" in site.server.succeed("status")

    later = site.mysql.next_second()
    again = site.server.subscribe()
    site.wait_for("1001", connected=True, peer="{}:{}".format(*again.socket.getsockname()))
    wait_until(lambda: again.get() and own_view()["lastRequest"] >= later, "a later request")
