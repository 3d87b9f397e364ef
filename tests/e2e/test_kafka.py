"""Publishing to a real Kafka."""

import ctypes
import os
import signal
from pathlib import Path

import confluent_kafka
import pytest
from broker_contract import Contract, insert, wait_for_state

from harness.broker import flat_rows, read_ids
from harness.certificates import STORE_PASSWORD, Authority, Identity
from harness.kafka import Kafka, listeners
from harness.outputs import broker_output, named
from harness.process import free_port, run, scratch_folder

SECRET = 'Ka "7f;=\\ secret'
SECRET_PART = "7f;="
PLAIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule"
# By listener. The certificate of MISNAMED is for another address.
PROTOCOLS = {"LOGIN": "SASL_SSL", "MUTUAL": "SSL", "MISNAMED": "SSL"}
PORTS = {name: free_port() for name in PROTOCOLS}


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def jaas(module, password=SECRET):
    return f"{module} required username='ann' password = {quoted(password)};"


@pytest.fixture(scope="module")
def authority():
    return Authority("brokers")


@pytest.fixture(scope="module")
def broker(authority):
    accounts = f"{PLAIN} required user_ann={quoted(SECRET)};"
    properties = {
        **listeners(
            **{name: (PROTOCOLS[name], port, f"127.0.0.1:{port}") for name, port in PORTS.items()}
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.issue("broker").as_pem(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
        "listener.name.misnamed.ssl.keystore.location": authority.issue("x", "127.0.0.2").as_pem(),
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": accounts.replace("\\", "\\\\"),
        "listener.name.login.scram-sha-512.sasl.jaas.config": f"{SCRAM} required;",
    }
    with Kafka(properties) as kafka:
        kafka.add_scram_account("ann", SECRET)
        yield kafka


def numbers_in(records):
    """In the order in which each first came."""
    return list(dict.fromkeys(int(row["id"]) for row in flat_rows(records)))


class TestKafka(Contract):
    def test_only_a_snapshots_messages_have_its_header(self, broker, mysql, publish, new_topic):
        topic = new_topic()
        insert(mysql, range(3))
        only_t = {"canal.instance.filter.regex": rf"{mysql.database}\.t"}
        publish(topic, {"millrace.instance.snapshot": "initial", **only_t})
        read_ids(broker, topic, range(3))
        insert(mysql, [3])
        assert [
            (record.flat["type"], numbers_in([record]), record.headers.get("millrace.snapshot"))
            for record in read_ids(broker, topic, range(4))
        ] == [("INSERT", [0, 1, 2], "true"), ("INSERT", [3], None)]

    def test_a_topics_own_limit_is_learnt(self, broker, mysql, publish, new_topic):
        topic = new_topic(max_message_bytes="3000")
        server = publish(topic)
        insert(mysql, range(100), "x" * 100)
        insert(mysql, [100], "x" * 2400)
        before = mysql.position()
        insert(mysql, [101], "x" * 3000)
        assert numbers_in(read_ids(broker, topic, range(101))) == list(range(101))
        assert "max.message.bytes" in wait_for_state(server, "blocked")["reason"]
        server.wait_for_cursor(before)

    @pytest.mark.parametrize("fence", ["true", "false"])
    def test_nothing_overtakes_a_refused_first_batch(
        self, broker, mysql, cluster, new_topic, fence
    ):
        topic = new_topic(max_message_bytes="3000")
        keys = {"canal.mq.topic": topic, "millrace.mq.fence": fence, "kafka.batch.size": 1000}
        server = cluster.start_leader(broker.settings() | keys)
        server.stop()
        insert(mysql, range(100), "x" * 100)
        for number in range(100, 110):
            insert(mysql, [number])
        server.start()
        cluster.wait_for_cursor(mysql.position())
        for committed in (False, True):
            assert numbers_in(broker.read_to_end(topic, committed)) == list(range(110))

    def test_installations_with_one_tsdb_do_not_fence_each_other(
        self, broker, mysql, new_cluster, new_topic
    ):
        clusters = {new_topic(): new_cluster(mysql) for _ in range(2)}
        first, second = clusters.values()
        second.tsdb = first.tsdb
        for topic, cluster in clusters.items():
            node = cluster.configure(broker.settings() | {"canal.mq.topic": topic})
            node.succeed("cursor", "admit", "--yes")
            node.start()
        for number in range(2):
            insert(mysql, [number])
            for topic in clusters:
                read_ids(broker, topic, range(number + 1))
        assert [cluster.status()["term"] for cluster in clusters.values()] == [1, 1]

    def test_check_warns_of_an_outputs_topic_that_is_missing(
        self, broker, mysql, server, new_topic
    ):
        topics = {"there": new_topic(1), "typo": "misspelt"}
        outputs = named({name: broker_output(broker, topic) for name, topic in topics.items()})
        report = server.configure(mysql, outputs).succeed("check")
        assert "warn  output typo: the broker shows no topic misspelt" in report
        assert "warn  output there" not in report

    def test_two_outputs_do_not_fence_each_other(self, broker, mysql, cluster, new_topic):
        topics = [new_topic(1), new_topic(1)]
        node = cluster.start_leader(instance=named({t: broker_output(broker, t) for t in topics}))
        for number in range(3):
            insert(mysql, [number])
            for topic in topics:
                read_ids(broker, topic, range(number + 1))
        # Kafka gives each transactional.id one producer id.
        assert len({broker.first_producer_id(topic) for topic in topics}) == 2
        assert (cluster.status()["term"], "has fenced" in node.log) == (1, False)

    @pytest.mark.parametrize("is_killed", [False, True], ids=["resumed", "killed"])
    def test_an_aborted_transaction_longer_than_the_buffer_loses_nothing(
        self, broker, mysql, cluster, new_topic, is_killed
    ):
        usual, denied = new_topic(), new_topic()
        keys = {
            "canal.mq.topic": usual,
            "canal.mq.dynamicTopic": rf"{denied}:.*\.u",
            "canal.instance.memory.buffer.size": 256,
            "kafka.batch.size": 2000,
        }
        mysql.sql("CREATE TABLE u LIKE t")
        server = cluster.start_leader(broker.settings() | keys)
        server.stop()
        for first in range(0, 3000, 100):
            rows = (f"INSERT INTO t VALUES ({n}, 'a');" for n in range(first, first + 100))
            mysql.sql(f"BEGIN; {''.join(rows)} COMMIT")
        mysql.sql("INSERT INTO u VALUES (1, 'a')")
        allow = broker.deny(denied)
        server.start()
        cluster.wait_for(state="blocked")
        if is_killed:
            server.kill()
        allow()
        if is_killed:
            server.start()
        cluster.wait_for_cursor(mysql.position())
        assert numbers_in(broker.read_to_end(usual, committed=True)) == list(range(3000))
        assert numbers_in(broker.read_to_end(denied, committed=True)) == [1]

    @pytest.mark.parametrize("keys", [{}, {"kafka.enable.idempotence": "false"}], ids=str)
    def test_it_is_idempotent_by_default(self, broker, mysql, publish, topic, keys):
        """librdkafka allows that only with acks=all."""
        publish(topic, keys)
        insert(mysql, [0])
        read_ids(broker, topic, range(1))
        assert (broker.first_producer_id(topic) == -1) == bool(keys)

    def test_sigterm_does_not_wait_for_a_frozen_broker(self, broker, mysql, publish, topic):
        server = publish(topic)
        insert(mysql, [1])
        read_ids(broker, topic, range(1, 2))
        broker.process.freeze()
        try:
            insert(mysql, [2])
            wait_for_state(server, "blocked")
            os.kill(server.process.pid, signal.SIGTERM)
            assert server.process.wait(10) == 0
        finally:
            broker.process.thaw()
        server.start()
        read_ids(broker, topic, range(1, 3))

    def test_the_leader_alone_may_confirm(self, broker, mysql, publish, topic):
        publish(topic, {"kafka.acks": 1})
        for number in range(20):
            insert(mysql, [number])
        assert numbers_in(read_ids(broker, topic, range(20))) == list(range(20))

    @pytest.mark.parametrize(
        ("keys", "setting"),
        [
            ({"canal.mq.partition": 3}, "canal.mq.partition,"),
            ({"canal.mq.topic": "absent"}, "canal.mq.topic"),
        ],
    )
    def test_what_is_missing_names_its_setting(self, mysql, publish, topic, keys, setting):
        server = publish(topic, {"kafka.topic.metadata.propagation.max.ms": 0, **keys})
        before = mysql.position()
        insert(mysql, [1])
        assert setting in wait_for_state(server, "blocked")["reason"]
        server.wait_for_cursor(before)


@pytest.fixture
def configure(broker, mysql, new_server, authority):
    """Makes a server for a listener, with a topic that has the name of the database."""

    def make(listener, keys):
        own = {
            "canal.mq.topic": mysql.database,
            "kafka.bootstrap.servers": f"127.0.0.1:{PORTS[listener]}",
            "kafka.security.protocol": PROTOCOLS[listener],
            "kafka.ssl.truststore.location": authority.certificate,
        }
        return new_server(broker.settings() | own | keys).configure(mysql)

    return make


@pytest.fixture
def expect_delivery(broker, mysql):
    def expect(server, env=None):
        broker.create_topic(mysql.database)
        server.start(env=env)
        insert(mysql, [0])
        assert numbers_in(read_ids(broker, mysql.database, range(1))) == [0]
        assert SECRET_PART not in server.log

    return expect


def refusal_of(server):
    result = server.command("check")
    output = result.stdout + result.stderr
    assert result.returncode != 0, output
    assert SECRET_PART not in output
    assert STORE_PASSWORD not in output
    return output


def test_a_java_producers_keys_work(configure, expect_delivery, authority):
    keys = {
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": jaas(PLAIN),
        "ssl.truststore.location": "../conf/trust.p12",
        "ssl.truststore.password": STORE_PASSWORD,
        "ssl.truststore.type": "PKCS12",
        "ssl.enabled.protocols": "TLSv1.2,TLSv1.3",
        "ssl.endpoint.identification.algorithm": "HTTPS",
        "send.buffer.bytes": -1,
        "receive.buffer.bytes": 65536,
        "metadata.max.age.ms": 300000,
        "request.timeout.ms": 30000,
        "compression.type": "lz4",
        "retries": 0,
        "buffer.memory": 33554432,
        "kerberos.enable": "false",
    }
    server = configure("LOGIN", {f"kafka.{key}": value for key, value in keys.items()})
    (server.conf / "trust.p12").write_bytes(authority.as_pkcs12().read_bytes())
    expect_delivery(server)


SCRAM_KEYS = {"kafka.sasl.mechanism": "SCRAM-SHA-512", "kafka.sasl.jaas.config": jaas(SCRAM)}


def test_scram_with_a_recent_librdkafka(configure, expect_delivery):
    (library,) = Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka.libs/librdkafka*")
    expect_delivery(configure("LOGIN", SCRAM_KEYS), {"LD_PRELOAD": str(library)})


def test_scram_with_the_systems_librdkafka(configure, expect_delivery):
    server = configure("LOGIN", SCRAM_KEYS)
    if ctypes.CDLL("librdkafka.so.1").rd_kafka_version() < 0x02060100:
        assert "SCRAM with Kafka 4 needs librdkafka 2.6.1" in refusal_of(server)
    else:
        expect_delivery(server)


def issue_through_intermediate(authority):
    """Its certificate file holds the chain, without which the broker cannot verify it."""
    folder = scratch_folder("chain")
    issuer = authority.certificate, authority.certificate.with_name("key.pem")
    for name, is_authority in (("intermediate", "TRUE"), ("leaf", "FALSE")):
        made = Identity(folder / f"{name}.pem", folder / f"{name}.key")
        request = f"req -x509 -days 2 -noenc -newkey ed25519 -subj /CN={name}"
        request += f" -addext basicConstraints=CA:{is_authority}"
        files = ["-CA", issuer[0], "-CAkey", issuer[1], "-out", made[0], "-keyout", made[1]]
        run(["openssl", *request.split(), *files])
        issuer = made
    made.certificate.write_text(made[0].read_text() + (folder / "intermediate.pem").read_text())
    return made


@pytest.mark.parametrize("form", ["pkcs12", "pem", "inline"])
def test_a_client_certificate_with_its_chain(configure, expect_delivery, authority, form):
    identity = issue_through_intermediate(authority)
    keys = {
        "kafka.ssl.truststore.location": "",
        "millrace.mq.trustStore": authority.certificate,
    }
    if form == "inline":  # As the lines of a properties file are joined.
        keys["kafka.ssl.keystore.key"] = identity.key.read_text().replace("\n", " ")
        chain = identity.certificate.read_text().replace("\n", " ")
        keys["kafka.ssl.keystore.certificate.chain"] = chain
    else:
        keys["kafka.ssl.keystore.location"] = getattr(identity, f"as_{form}")()
        keys["kafka.ssl.keystore.password"] = STORE_PASSWORD
    expect_delivery(configure("MUTUAL", keys))


def test_a_renewed_store_is_used_without_a_restart(
    broker, mysql, configure, expect_delivery, authority
):
    store = scratch_folder("store") / "trusted.pem"
    store.write_text(authority.certificate.read_text())
    keys = {"kafka.sasl.jaas.config": jaas(PLAIN), "kafka.ssl.truststore.location": store}
    server = configure("LOGIN", keys)
    expect_delivery(server)

    store.write_text(Authority("another").certificate.read_text())
    broker.kill()
    insert(mysql, [1])
    broker.start()
    server.wait_for_log("certificate verify failed")
    store.write_text(authority.certificate.read_text())
    read_ids(broker, mysql.database, range(2))


def test_a_wrong_password_is_named(configure):
    server = configure("LOGIN", {"kafka.sasl.jaas.config": jaas(PLAIN, SECRET + "x")})
    assert "Invalid username or password" in refusal_of(server)


@pytest.mark.parametrize("trusted", ["another", "system"])
def test_an_unknown_authority_is_refused(configure, trusted):
    store = Authority("another").certificate if trusted == "another" else ""
    keys = {"kafka.sasl.jaas.config": jaas(PLAIN), "kafka.ssl.truststore.location": store}
    assert "certificate verify failed" in refusal_of(configure("LOGIN", keys))


def test_the_host_name_is_verified_unless_waived(configure, expect_delivery):
    assert "certificate verify failed" in refusal_of(configure("MISNAMED", {}))
    expect_delivery(configure("MISNAMED", {"kafka.ssl.endpoint.identification.algorithm": "none"}))


@pytest.mark.parametrize(
    ("key", "value", "remark"),
    [
        ("message.timeout.ms", 1, "could undermine delivery"),
        ("delivery.report.only.error", "true", "could undermine delivery"),
        ("plugin.library.paths", "absent", "could undermine delivery"),
        ("enable.gapless.guarantee", "false", "could undermine delivery"),
        ("test.mock.num.brokers", 1, "could undermine delivery"),
        ("misspelt", 1, "unknown"),
        ("sasl.misspelt", 1, "no such key"),
        ("acks", 0, "nothing would be confirmed"),
        ("request.required.acks", 0, "nothing would be confirmed"),
        ("compression.type", "rar", "librdkafka refuses it"),
        ("kerberos.enable", "true", "kafka.sasl.kerberos.keytab"),
        ("ssl.enabled.protocols", "TLSv1.3", "cannot rule out TLSv1.2"),
        ("ssl.keystore.location", "absent.p12", "absent.p12"),
        ("sasl.jaas.config", jaas(PLAIN)[:-2], "write one login module"),
        ("sasl.jaas.config", jaas(PLAIN) * 2, "write one login module"),
        ("sasl.jaas.config", jaas(SCRAM), "set kafka.sasl.mechanism"),
        ("sasl.jaas.config", jaas("com.sun.Krb5LoginModule"), "kafka.sasl.kerberos.*"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_key_is_refused_by_name(configure, key, value, remark):
    output = refusal_of(configure("LOGIN", {f"kafka.{key}": value}))
    assert f"kafka.{key}" in output
    assert remark in output
