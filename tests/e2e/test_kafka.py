"""Publishing to a real Kafka."""

import pytest
from broker_contract import Contract, insert, wait_for_state

from harness.broker import flat_rows, read_ids
from harness.kafka import Kafka


@pytest.fixture(scope="module")
def broker():
    with Kafka() as kafka:
        yield kafka


class TestKafka(Contract):
    def test_a_topics_own_limit_is_learnt(self, broker, mysql, publish, new_topic):
        topic = new_topic(max_message_bytes="3000")
        server = publish(topic)
        insert(mysql, range(100), "x" * 100)
        insert(mysql, [100], "x" * 2400)
        before = mysql.position()
        insert(mysql, [101], "x" * 3000)
        rows = flat_rows(read_ids(broker, topic, range(101)))
        assert list(dict.fromkeys(int(row["id"]) for row in rows)) == list(range(101))
        assert "max.message.bytes" in wait_for_state(server, "blocked")["reason"]
        server.wait_for_cursor(before)
