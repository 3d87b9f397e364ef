"""Publishing to a real RabbitMQ."""

from urllib.parse import quote

import pytest
from broker_contract import Contract, Publishing, insert, wait_for_state

from harness.broker import flat_rows, read_ids
from harness.certificates import Authority
from harness.process import wait_until
from harness.rabbit import PASSWORD, USER, Rabbit

SECRET = PASSWORD[:6]  # Also in its encoded form, and in the wrong ones.
HEARTBEAT = b"\x08\0\0\0\0\0\0\xce"


@pytest.fixture(scope="module")
def broker():
    with Rabbit() as rabbit:
        yield rabbit


def landed(broker, topic, wanted):
    return [int(row["id"]) for row in flat_rows(read_ids(broker, topic, wanted))]


def insert_each(mysql, numbers):
    mysql.sql("".join(f"INSERT INTO t VALUES ({n}, 'a');" for n in numbers))


class TestContract(Contract):
    pass


class TestSettings(Publishing):
    @pytest.fixture
    def refusal(self, broker, mysql, new_server):
        def check(keys):
            result = new_server(broker.settings() | keys).configure(mysql).command("check")
            said = result.stdout + result.stderr
            assert result.returncode != 0
            assert SECRET not in said
            return said

        return check

    def test_declarations_and_properties_are_canals(self, broker, mysql, publish):
        keys = {"exchange": "made", "queue": "kept", "routingKey": "a.*", "deliveryMode": "topic"}
        server = publish("a.b", {f"rabbitmq.{name}": value for name, value in keys.items()})
        insert(mysql, [0])
        server.wait_for_cursor(mysql.position())
        assert landed(broker, "kept", range(1)) == [0]
        assert {k: v for k, v in vars(broker.properties).items() if v is not None} == {
            "content_type": "text/plain",
            "delivery_mode": 2,
            "priority": 0,
            "headers": {"millrace.term": "0"},
        }
        # The broker refuses a declaration that differs from what it has.
        broker.channel.exchange_declare("made", "topic", durable=True)
        broker.channel.queue_declare("kept", durable=True)

    def test_a_uri_with_tls_and_the_default_exchange(self, broker, mysql, publish, topic):
        login = f"{USER}:{quote(PASSWORD, safe='')}"
        keys = {f"rabbitmq.{name}": "" for name in ("username", "password", "exchange")}
        keys["rabbitmq.host"] = f"amqps://{login}@127.0.0.1:{broker.tls_port}/%2F"
        server = publish(topic, keys | {"millrace.mq.trustStore": broker.authority.certificate})
        mysql.sql("INSERT INTO t VALUES (0, REPEAT('xyz', 1000000))")
        assert flat_rows(read_ids(broker, topic, range(1)))[0]["v"] == "xyz" * 1000000
        assert SECRET not in server.log + server.succeed("check")

    def test_a_renewed_store_is_used_without_a_restart(self, broker, mysql, publish, topic):
        store = Authority("other").certificate
        uri = f"amqps://127.0.0.1:{broker.tls_port}"
        server = publish(topic, {"rabbitmq.host": uri, "millrace.mq.trustStore": store})
        insert(mysql, [0])
        server.wait_for_log("local issuer")
        store.write_text(broker.authority.certificate.read_text())
        assert landed(broker, topic, range(1)) == [0]

    def test_certificates_are_verified(self, broker, refusal):
        for host, store, cause in [
            ("127.0.0.1", Authority("other").certificate, "local issuer"),
            ("127.0.0.1", "", "local issuer"),
            ("localhost", broker.authority.certificate, "hostname mismatch"),
        ]:
            uri = f"amqps://{host}:{broker.tls_port}"
            assert cause in refusal({"rabbitmq.host": uri, "millrace.mq.trustStore": store})

    def test_wrong_settings_are_named(self, broker, refusal):
        for key, value, cause in [
            ("rabbitmq.password", f"{SECRET}-wrong", "ACCESS_REFUSED"),
            ("rabbitmq.virtual.host", "absent", "vhost absent not found"),
            ("rabbitmq.exchange", "absent", "no exchange 'absent'"),
            ("rabbitmq.queue", "amq.mine", "ACCESS_REFUSED"),
            ("rabbitmq.queue", "q" * 256, "over 255 bytes"),
            ("rabbitmq.host", "", "give one host"),
            ("rabbitmq.host", "127.0.0.1,127.0.0.1", "give one host"),
            ("rabbitmq.host", f"amqp://me:{SECRET}@127.0.0.1:port", "give one host"),
            ("rabbitmq.host", f"127.0.0.1:{broker.tls_port}", "amqps://"),
            ("millrace.mq.trustStore", broker.authority.certificate, "TLS needs an amqps://"),
            ("canal.aliyun.uid", "12", "signed login is not supported"),
        ]:
            assert cause in refusal({key: value})


class TestRefusals(Publishing):
    def test_nothing_passes_an_unroutable_record(self, broker, mysql, publish, new_topic):
        usual, unbound = new_topic(), new_topic()
        allow = broker.deny(unbound)
        mysql.sql("CREATE TABLE u LIKE t")
        server = publish(usual, {"canal.mq.dynamicTopic": rf"{unbound}:.*\.u"})
        mysql.sql(
            "BEGIN; INSERT INTO t VALUES (0, 'a'); INSERT INTO u VALUES (0, REPEAT('x', 300000));"
            "INSERT INTO t VALUES (1, 'a'); INSERT INTO u VALUES (1, 'a'); COMMIT"
        )
        assert (
            f"no queue for the routing key '{unbound}'"
            in wait_for_state(server, "blocked")["reason"]
        )
        assert landed(broker, usual, range(1)) == [0]
        allow()
        assert landed(broker, usual, range(2)) == landed(broker, unbound, range(2)) == [0, 1]

    def test_a_binding_goes_in_midstream(self, broker, mysql, publish, topic, new_proxy):
        proxy = new_proxy(broker.port)
        server = publish(topic, {"rabbitmq.host": proxy.address})
        insert(mysql, [0])
        confirmed = mysql.position()
        server.wait_for_cursor(confirmed)
        allow = broker.deny(topic)
        insert_each(mysql, range(1, 30))
        wait_until(lambda: proxy.links[-1].sent.count(b'"id":"1"') > 1, "a second try")
        assert server.cursor()["position"] == confirmed.offset
        allow()
        assert landed(broker, topic, range(30)) == list(range(30))

    def test_a_closed_channel_holds_the_stream(self, broker, mysql, publish, topic, request):
        request.addfinalizer(lambda: broker.allow_writes(".*"))
        broker.allow_writes("^other$")
        server = publish(topic)
        insert_each(mysql, range(5))
        assert "ACCESS_REFUSED" in wait_for_state(server, "blocked")["reason"]
        broker.allow_writes(".*")
        assert landed(broker, topic, range(5)) == list(range(5))

    def test_a_full_queue_loses_nothing(self, broker, mysql, publish, new_topic):
        topic = new_topic(max_length=10, overflow="reject-publish")
        server = publish(topic)
        insert_each(mysql, range(30))
        assert "rejects a message" in wait_for_state(server, "blocked")["reason"]
        assert landed(broker, topic, range(30)) == list(range(30))
        server.wait_for_cursor(mysql.position())

    def test_the_brokers_limit_is_learnt(self, broker, mysql, publish, topic, request):
        request.addfinalizer(broker.configure("max_message_size", 3000))
        server = publish(topic)
        insert(mysql, range(50), "x" * 100)
        assert landed(broker, topic, range(50)) == list(range(50))
        insert(mysql, [50], "x" * 3000)
        server.wait_for_log("too large for the topic .* max_message_size")

    def test_an_alarm_shows_and_lets_it_stop(self, broker, mysql, publish, new_topic, request):
        kept, stopped = new_topic(), new_topic()
        servers = [publish(kept), publish(stopped)]
        insert(mysql, [0])
        confirmed = mysql.position()
        for server in servers:
            server.wait_for_cursor(confirmed)
        request.addfinalizer(lambda: broker.set_memory_alarm(False))
        broker.set_memory_alarm(True)
        # More than the sockets hold.
        mysql.sql("INSERT INTO t VALUES (1, REPEAT('x', 15000000)), (2, 'a')")
        for server in servers:
            assert "low on memory" in wait_for_state(server, "blocked")["reason"]
        servers[1].stop()
        assert servers[1].cursor()["position"] == confirmed.offset
        broker.set_memory_alarm(False)
        assert landed(broker, kept, range(3)) == [0, 1, 2]
        wait_for_state(servers[0], "serving")

    def test_heartbeats(self, broker, mysql, publish, topic, new_proxy, request):
        request.addfinalizer(broker.configure("heartbeat", 1))
        proxy = new_proxy(broker.port)
        server = publish(topic, {"rabbitmq.host": proxy.address})
        wait_until(lambda: any(x.sent.count(HEARTBEAT) >= 3 for x in proxy.links), "heartbeats")
        proxy.silence()
        insert(mysql, [0])
        assert landed(broker, topic, range(1)) == [0]
        assert "RabbitMQ was silent for 3 s" in server.log
