"""Publishing to a real Pulsar."""

import secrets

import pulsar
import pytest
from broker_contract import BY_KEY, Contract, insert, java_hash, wait_for_state

from harness.broker import flat_rows, read_ids
from harness.process import free_port, wait_until
from harness.pulsar_broker import MOST_BYTES, Pulsar

# The end of the answer to a first lookup. A standalone broker says that it is its own proxy.
PROXIED = bytes.fromhex("1801 2002 2801 4001")
DIRECT = bytes.fromhex("1801 2002 2801 4000")
REDIRECT = bytes.fromhex("1800 2002 2801 4000")


@pytest.fixture(scope="module")
def broker():
    with Pulsar() as standalone:
        yield standalone


def numbers_in(records):
    return [int(row["id"]) for row in flat_rows(records)]


def stats_of(broker, plain_topic):
    return broker.on_topic("GET", f"{plain_topic}/stats")


def refusal_of(server):
    result = server.command("check")
    assert result.returncode != 0
    return result.stdout + result.stderr


class TestPulsar(Contract):
    @pytest.fixture
    def topic_without_partitions(self, new_topic):
        return new_topic(0)

    @pytest.mark.parametrize("count", [0, 2])
    def test_the_index_wraps_around(self, broker, mysql, publish, new_topic, count):
        topic = new_topic(count)
        publish(topic, BY_KEY)
        insert(mysql, range(9))
        for record in read_ids(broker, topic, range(9)):
            for row in record.flat["data"]:
                index = abs(java_hash(mysql.database) ^ java_hash(row["id"])) % 3
                assert record.headers["partitionNum"] == str(index)
                assert record.partition == (index % count if count else 0)

    @pytest.mark.parametrize("codec", ["lz4", "ZLIB", "zstd", "snappy"])
    def test_compression(self, broker, mysql, publish, topic_without_partitions, codec):
        topic = topic_without_partitions
        publish(topic, {"pulsarmq.compressionType": codec})
        values = ["x" * 200_000, secrets.token_urlsafe(5000)]
        for number, value in enumerate(values):
            insert(mysql, [number], value)
        assert [row["v"] for row in flat_rows(read_ids(broker, topic, range(2)))] == values
        assert 5000 < stats_of(broker, topic)["bytesInCounter"] < 30_000

    @pytest.mark.parametrize("flat", ["true", "false"])
    def test_topics_are_created(self, broker, mysql, publish, flat):
        usual, special = f"usual_{flat}", f"special_{flat}"
        mysql.sql("CREATE TABLE u LIKE t")
        keys = {
            "pulsarmq.adminServerUrl": broker.admin_url,
            "pulsarmq.roleToken": broker.token("admin"),
            "canal.mq.flatMessage": flat,
            "canal.mq.dynamicTopic": rf"{special}:.*\.u",
            "canal.mq.partitionsNum": 2,
            "canal.mq.dynamicTopicPartitionNum": f"{special}:4",
        }
        server = publish(usual, keys)
        mysql.sql("INSERT INTO u VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b')")
        server.wait_for_cursor(mysql.position())
        for topic, count in ((usual, 2), (special, 4)):
            assert broker.on_topic("GET", f"{topic}/partitions")["partitions"] == count
            assert len(broker.read(topic)) == 1

    def test_a_topic_that_cannot_be_created_is_waited_for(self, broker, mysql, publish):
        server = publish("later", {"pulsarmq.adminServerUrl": broker.admin_url})
        insert(mysql, [0])
        assert "did not create it: HTTP status 40" in wait_for_state(server, "blocked")["reason"]
        broker.create_topic("later")
        read_ids(broker, "later", range(1))

    def test_tls_and_a_list_of_brokers(self, broker, mysql, publish, new_server, topic):
        url = f"pulsar+ssl://127.0.0.1:{free_port()},127.0.0.1:{broker.tls_port}"
        keys = {**broker.settings(), "canal.mq.topic": topic, "pulsarmq.serverUrl": url}
        assert "certificate" in refusal_of(new_server(keys).configure(mysql))
        publish(topic, {**keys, "millrace.mq.trustStore": broker.authority.certificate.as_uri()})
        insert(mysql, range(3))
        read_ids(broker, topic, range(3))

    @pytest.mark.parametrize(
        ("key", "value", "cause"),
        [
            ("roleToken", "not-the-token", "refuses the login"),
            ("serverUrl", "http://127.0.0.1:1", "must start with pulsar://"),
            ("serverUrl", "pulsar://127.0.0.1:x", "host:port"),
            ("enableChunking", "true", "chunking is not supported"),
            ("compressionType", "brotli", "snappy"),
            ("topicTenantPrefix", "non-persistent://a/b", "not a persistent topic"),
            ("adminServerUrl", "127.0.0.1:1", "must start with http://"),
        ],
    )
    def test_bad_settings(self, broker, mysql, new_server, key, value, cause):
        keys = {**broker.settings(), "canal.mq.topic": "any", f"pulsarmq.{key}": value}
        text = refusal_of(new_server(keys).configure(mysql))
        assert cause in text
        assert f"pulsarmq.{key}" in text
        assert keys["pulsarmq.roleToken"] not in text

    @pytest.mark.parametrize("whose", ["broker", "topic"])
    def test_a_lower_limit_is_learnt(self, broker, mysql, publish, topic_without_partitions, whose):
        topic, most = topic_without_partitions, MOST_BYTES
        if whose == "topic":
            most = 5000
            broker.on_topic("POST", f"{topic}/maxMessageSize", most)
            wait_until(lambda: broker.on_topic("GET", f"{topic}/maxMessageSize"), "the policy")
        server = publish(topic)
        insert(mysql, range(20), "x" * (most // 10))
        before = mysql.position()
        insert(mysql, [20], "x" * most)
        assert list(dict.fromkeys(numbers_in(read_ids(broker, topic, range(20))))) == [*range(20)]
        assert f"the {whose}'s maxMessageSize" in wait_for_state(server, "blocked")["reason"]
        server.wait_for_cursor(before)

    def test_a_topic_that_moves(self, broker, mysql, publish, topic_without_partitions):
        topic = topic_without_partitions
        server = publish(topic)
        insert(mysql, [0])
        server.wait_for_cursor(mysql.position())
        broker.on_topic("PUT", f"{topic}/unload")
        insert(mysql, [1])
        assert numbers_in(read_ids(broker, topic, range(2))) == [0, 1]

    @pytest.mark.parametrize(
        "answer", [PROXIED, DIRECT, REDIRECT], ids=["proxied", "direct", "redirect"]
    )
    def test_a_lookup_is_followed(self, broker, mysql, publish, new_proxy, topic, answer):
        front = new_proxy(broker.port)
        front.damage = (PROXIED, answer)
        keys = {"pulsarmq.serverUrl": f"pulsar://{front.address}"}
        publish(topic, {**keys, "pulsarmq.listenerName": "outside"})
        insert(mysql, [0], "payload")
        read_ids(broker, topic, range(1))
        outside = [link.sent for link in broker.outside.links if f"{topic}-".encode() in link.sent]
        assert [b"payload" in sent for sent in outside] == {
            PROXIED: [],
            DIRECT: [True],
            REDIRECT: [False],
        }[answer]
        if answer != DIRECT:
            [link] = [link for link in front.links if b"payload" in link.sent]
            assert broker.outside.address.encode() in link.sent

    def test_a_live_producer_keeps_its_name(self, broker, mysql, publish, topic_without_partitions):
        topic = topic_without_partitions
        server = publish(topic)
        insert(mysql, [0])
        server.wait_for_cursor(mysql.position())
        [producer] = stats_of(broker, topic)["publishers"]
        # The broker pings the holder, and would drop it without a pong.
        with pytest.raises(pulsar.ProducerBusy):
            broker.client.create_producer(topic, producer["producerName"])

    def test_a_deposed_leader_lands_nothing_late(self, broker, mysql, cluster, new_proxy, topic):
        keys = {**broker.settings(), "canal.mq.topic": topic}
        front = new_proxy(broker.port)
        old = cluster.start_leader({**keys, "pulsarmq.serverUrl": f"pulsar://{front.address}"})
        cluster.start_standby(keys)
        insert(mysql, [0])
        cluster.wait_for_cursor(mysql.position())
        front.valve.shut()
        try:
            insert(mysql, [1], "delayed")
            wait_until(lambda: any(b"delayed" in link.sent for link in front.links), "it is sent")
            old.stop()
            insert(mysql, [2])
            read_ids(broker, topic, range(3))
            assert len(broker.on_topic("GET", f"{topic}-partition-0/stats")["publishers"]) == 1
        finally:
            front.valve.open()
        insert(mysql, [3])
        records = read_ids(broker, topic, range(4))
        assert numbers_in(records) == [0, 1, 2, 3]
        first, *later = (int(record.headers["millrace.term"]) for record in records)
        assert first < min(later)

    def test_destinations_share_a_topic(self, broker, mysql, cluster, topic_without_partitions):
        topic = topic_without_partitions
        server = cluster.configure({**broker.settings(), "canal.mq.topic": topic})
        server.configure(mysql, cluster.tsdb.settings(), "second").start().wait_for_start("second")
        for count in (1, 2, 3):
            insert(mysql, [count])
            wait_until(lambda n=count: len(broker.read(topic)) >= 2 * n, "both have published")
        assert numbers_in(broker.read(topic)) == [1, 1, 2, 2, 3, 3]
        assert len(stats_of(broker, topic)["publishers"]) == 2
