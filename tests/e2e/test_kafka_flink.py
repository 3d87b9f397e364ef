"""What consumers find in a real Kafka: Flink's reading, masks, and the move from TCP."""

import hmac
import json
import subprocess
from pathlib import Path

import pytest
from broker_contract import BY_KEY, Publishing, insert

from harness import wire
from harness.broker import JAVA, class_path, flat_rows, read_ids
from harness.client import Entry, rows
from harness.kafka import Kafka
from harness.process import PATIENCE

READER = Path(__file__).parent.parent / "peers/kafka_flink/ReadCanalJson.java"


@pytest.fixture(scope="module")
def broker():
    with Kafka() as kafka:
        yield kafka


def read_with_flink(records, row_type):
    output = subprocess.run(
        [*JAVA, "-cp", class_path("kafka_flink"), READER, row_type],
        input=b"\n".join(record.body for record in records),
        stdout=subprocess.PIPE,
        timeout=PATIENCE,
        check=True,
    ).stdout
    return [json.loads(line) for line in output.splitlines()]


class TestConsumers(Publishing):
    def test_flink_reads_the_right_rows(self, broker, mysql, publish, topic):
        server = publish(topic)
        mysql.sql(
            "CREATE TABLE f (id INT PRIMARY KEY, s VARCHAR(20), big BIGINT UNSIGNED,"
            " price DECIMAL(10,2), ratio DOUBLE, day DATE, at DATETIME(3),"
            " e ENUM('x','y'), j JSON);"
            r"INSERT INTO f VALUES (1, '订\"\n😀', 18446744073709551615, -5, 0.25, '1970-01-11',"
            " '2024-02-29 01:02:03.450', 'y', '[1]');"
            "INSERT INTO f (id, s) VALUES (2, NULL), (3, 'b');"
            "UPDATE f SET s = 'b', price = 1.5 WHERE id > 1;"
            "UPDATE f SET s = NULL WHERE id = 1; DELETE FROM f WHERE id = 2"
        )
        server.wait_for_cursor(mysql.position())
        row_type = (
            "ROW<id INT, s STRING, big DECIMAL(20,0), price DECIMAL(10,2), ratio DOUBLE,"
            " `day` DATE, `at` TIMESTAMP(3), e STRING, j STRING>"
        )
        # Flink counts a DATE in days, and Canal gives an ENUM as its number.
        full = [str(2**64 - 1), "-5.00", "0.25", "10", "2024-02-29T01:02:03.450", "2", "[1]"]
        empty = [None] * 7
        priced = [None, "1.50", *[None] * 5]
        assert read_with_flink(broker.read_to_end(topic, committed=False), row_type) == [
            ["+I", "1", '订"\n😀', *full],
            ["+I", "2", None, *empty],
            ["+I", "3", "b", *empty],
            ["-U", "2", None, *empty],
            ["+U", "2", "b", *priced],
            ["-U", "3", "b", *empty],
            ["+U", "3", "b", *priced],
            ["-U", "1", '订"\n😀', *full],
            ["+U", "1", None, *full],
            ["-D", "2", "b", *priced],
        ]

    @pytest.mark.parametrize("flat", [True, False], ids=["flat", "protobuf"])
    def test_masks_and_column_filters_hold(self, broker, mysql, publish, topic, flat):
        key = "a-key-of-twenty-chars"
        mysql.sql("ALTER TABLE t ADD hidden TEXT")
        keys = {
            "canal.mq.flatMessage": str(flat).lower(),
            "canal.instance.filter.black.field": f"{mysql.database}.t:hidden",
            "millrace.instance.mask": f"{mysql.database}.t:v=hash",
            "millrace.instance.mask.secret": key,
        }
        server = publish(topic, BY_KEY | keys)
        mysql.sql(
            "SET binlog_rows_query_log_events = ON;"
            "INSERT INTO t VALUES (1, 'private1', 'private2');"
            "UPDATE t SET v = 'private3', hidden = 'private4'; DELETE FROM t;"
            "SET binlog_rows_query_log_events = OFF"
        )
        server.wait_for_cursor(mysql.position())
        records = broker.read_to_end(topic, committed=False)
        assert not any(b"private" in record.body for record in records)
        if flat:
            found = flat_rows(records)[:2]
        else:
            packets = [wire.Packet.FromString(record.body) for record in records]
            batches = [wire.Messages.FromString(packet.body) for packet in packets]
            found = rows(Entry(entry) for batch in batches for entry in batch.messages)
        assert found == [
            {"id": "1", "v": hmac.new(key.encode(), value, "sha256").hexdigest()}
            for value in (b"private1", b"private3")
        ]

    def test_a_tcp_clients_cursor_carries_over(self, broker, mysql, server, topic):
        client = server.configure(mysql).start().subscribe()
        insert(mysql, [1])
        client.read_to_id(1)
        server.wait_for_cursor(mysql.position())
        insert(mysql, [2])
        client.read_to_id(2, ack=False)
        server.stop()
        insert(mysql, [3])
        keys = broker.settings() | {"canal.mq.topic": topic}
        with (server.conf / "canal.properties").open("a") as properties:
            properties.writelines(f"{key}={value}\n" for key, value in keys.items())
        server.start()
        assert [row["id"] for row in flat_rows(read_ids(broker, topic, range(3, 4)))] == ["2", "3"]
