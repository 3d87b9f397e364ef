"""What holds with every broker. A suite derives from Contract, and has the fixture `broker`."""

import itertools
import json
import urllib.request

import pytest

from harness import wire
from harness.broker import flat_rows, read_ids
from harness.client import Entry, ids, kinds
from harness.outputs import broker_output, named, wait_for_consumer
from harness.process import free_port, wait_until

_topic_numbers = itertools.count(1)
BY_KEY = {"canal.mq.partitionHash": r".*\..*:$pk$", "canal.mq.partitionsNum": 3}


def java_hash(text):
    value = 0
    for letter in text:
        value = (31 * value + ord(letter) + 2**31) % 2**32 - 2**31
    return value


def insert(mysql, numbers, value="a"):
    mysql.sql("INSERT INTO t VALUES " + ",".join(f"({n}, '{value}')" for n in numbers))


def status_of(server):
    with urllib.request.urlopen(f"http://127.0.0.1:{server.http_port}/api/status") as answer:
        return json.load(answer)["destinations"][0]


def wait_for_state(server, state):
    return wait_until(lambda: (s := status_of(server))["state"] == state and s, f"it is {state}")


class Publishing:
    @pytest.fixture
    def new_topic(self, broker):
        def make(partitions=3, **options):
            topic = f"topic{next(_topic_numbers)}"
            broker.create_topic(topic, partitions, **options)
            return topic

        return make

    @pytest.fixture
    def topic(self, new_topic):
        return new_topic()

    @pytest.fixture
    def publish(self, broker, mysql, new_server):
        """Starts a server. `keys` are server keys, which are a destination's defaults too."""

        def start(topic, keys=None, limit=None):
            port = free_port()
            own = {"canal.mq.topic": topic, "canal.metrics.pull.port": port}
            server = new_server({**broker.settings(limit), **own, **(keys or {})})
            server.http_port = port
            return server.configure(mysql).start()

        return start


class Contract(Publishing):
    def test_changes_arrive_as_flat_messages(self, broker, mysql, publish, topic):
        server = publish(topic, {"canal.mq.partition": 2})
        mysql.sql(
            "INSERT INTO t VALUES (1, '\u00e4'); UPDATE t SET v = NULL; DELETE FROM t;"
            "ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 'b', 3)"
        )
        records = read_ids(broker, topic, range(1, 3))
        assert [(r.flat["type"], r.flat["data"], r.flat["old"]) for r in records] == [
            ("INSERT", [{"id": "1", "v": "\u00e4"}], None),
            ("UPDATE", [{"id": "1", "v": None}], [{"v": "\u00e4"}]),
            ("DELETE", [{"id": "1", "v": None}], None),
            ("ALTER", None, None),
            ("INSERT", [{"id": "2", "v": "b", "w": "3"}], None),
        ]
        assert {r.partition for r in records} == {2 if broker.has_partitions else 0}
        assert {r.headers["millrace.term"] for r in records} == {"0"}
        server.wait_for_cursor(mysql.position())
        assert "ok    broker" in server.succeed("check")

    def test_keys_keep_their_partition_and_order(self, broker, mysql, publish, topic):
        publish(topic, BY_KEY)
        insert(mysql, range(30), "0")
        mysql.sql("UPDATE t SET v = v + 1;" * 100)
        insert(mysql, range(30, 40))
        history = {}
        for record in read_ids(broker, topic, range(40)):
            for row in record.flat["data"]:
                expected = abs(java_hash(mysql.database) ^ java_hash(row["id"])) % 3
                assert record.partition == (expected if broker.has_partitions else 0)
                history.setdefault(int(row["id"]), []).append(row["v"])
        assert all(history[key] == [str(n) for n in range(101)] for key in range(30))

    def test_tables_go_to_their_topics(self, broker, mysql, publish, new_topic):
        usual, special = new_topic(), new_topic()
        mysql.sql("CREATE TABLE u LIKE t")
        publish(usual, {"canal.mq.dynamicTopic": rf"{special}:.*\.u"})
        mysql.sql("INSERT INTO u VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')")
        assert [r.flat["table"] for r in read_ids(broker, special, range(1, 2))] == ["u"]
        assert [r.flat["table"] for r in read_ids(broker, usual, range(2, 3))] == ["t"]

    def test_the_protobuf_form(self, broker, mysql, publish, topic):
        publish(topic, {"canal.mq.flatMessage": "false"})
        insert(mysql, range(3))

        def entries():
            packets = [wire.Packet.FromString(record.body) for record in broker.read(topic)]
            batches = [wire.Messages.FromString(packet.body) for packet in packets]
            return [Entry(entry) for batch in batches for entry in batch.messages]

        wait_until(lambda: len(entries()) >= 3, "a transaction")
        assert (kinds(entries()), ids(entries())) == (["BEGIN", "INSERT", "END"], [0, 1, 2])

    def test_a_large_event_is_split_and_a_large_row_stops(self, broker, mysql, publish, topic):
        server = publish(topic, limit=2000)
        insert(mysql, range(50), "x" * 100)
        before = mysql.position()
        insert(mysql, [50], "x" * 2000)
        records = read_ids(broker, topic, range(50))
        assert [int(row["id"]) for row in flat_rows(records)] == list(range(50))
        assert max(len(record.body) for record in records) <= 2000
        status = wait_for_state(server, "blocked")
        assert status["cause"] == "too_large"
        for part in (f"{mysql.database}.t", before.file, broker.limit_key()):
            assert part in status["reason"]
        server.wait_for_cursor(before)

    def test_a_denied_topic_holds_the_stream(self, broker, mysql, publish, topic):
        allow = broker.deny(topic)
        server = publish(topic)
        start = mysql.position()
        for number in range(20):
            insert(mysql, [number])
        status = wait_for_state(server, "blocked")
        assert (status["cause"], topic in status["reason"]) == ("broker", True)
        server.wait_for_cursor(start)
        allow()
        numbers = [int(row["id"]) for row in flat_rows(read_ids(broker, topic, range(20)))]
        assert numbers[-20:] == list(range(20))
        wait_for_state(server, "serving")

    def test_a_killed_broker_holds_the_stream(self, broker, mysql, publish, topic):
        server = publish(topic, BY_KEY)
        insert(mysql, range(10))
        confirmed = mysql.position()
        server.wait_for_cursor(confirmed)
        broker.kill()
        try:
            insert(mysql, range(10, 20))
            assert wait_for_state(server, "blocked")["cause"] == "broker"
            assert server.cursor()["position"] == confirmed.offset
        finally:
            broker.start()
        read_ids(broker, topic, range(20))
        server.wait_for_cursor(mysql.position())
        wait_for_state(server, "serving")

    def test_a_named_output_works_beside_a_tcp_client(self, broker, mysql, server, topic):
        mysql.sql("CREATE TABLE u LIKE t")
        events = broker_output(broker, topic) | {"filter": rf"{mysql.database}\.t"}
        client = server.configure(mysql, named({"events": events})).start().subscribe()
        mysql.sql("INSERT INTO u VALUES (0, 'a')")
        insert(mysql, [1])
        assert ids(client.read_to_id(1, ack=False)) == [0, 1]
        assert [r.flat["table"] for r in read_ids(broker, topic, range(1, 2))] == ["t"]
        status = wait_for_consumer(server, "events", offset=mysql.position().offset)
        assert status["output"]["type"] == events["type"]
        assert server.cursor()["position"] < status["offset"]

    @pytest.mark.parametrize("keys", [{"clientId": 1001}, {}], ids=["with_id", "without_id"])
    def test_the_server_mode_becomes_a_named_output(
        self, broker, mysql, publish, new_server, topic, keys
    ):
        old = publish(topic)
        insert(mysql, [0])
        old.wait_for_cursor(mysql.position())
        old.stop()
        insert(mysql, [1])
        new = new_server({"canal.file.data.dir": old.conf})
        new.configure(mysql, named({"events": broker_output(broker, topic) | keys})).start()
        insert(mysql, [2])
        assert [row["id"] for row in flat_rows(read_ids(broker, topic, range(2, 3)))] == list("012")
        status = wait_for_consumer(new, "events", offset=mysql.position().offset)
        assert (status["clientId"] == 1001) == bool(keys)
