"""An admin can use the secrets folder, and reach no other file, variable or password."""

import contextlib
import hashlib
import json
import socketserver
import struct
import threading

import pytest
from admin_node import (
    ADDRESS,
    CANARY,
    DB_PASSWORD,
    EXAMPLE,
    FILTER,
    SIZE,
    stored_text,
)

from harness.admin import (
    copy_keys,
    exercises,
    output_keys,
    write_secret,
)
from harness.mysql import PASSWORD, USER
from harness.process import free_port
from harness.prometheus import fetch


@exercises("putSecret")
def test_a_secret_is_written_and_never_shown(api, server, keys):
    file = server.conf / "secrets" / "source"
    assert api.put("/secrets/source", value=CANARY)["name"] == "source"
    assert api.refusal("PUT", "/secrets/source", {"value": PASSWORD}).status == 409
    assert (file.read_text(), file.stat().st_mode & 0o077) == (CANARY, 0)
    api.put("/secrets/source", value=PASSWORD, replace=True)
    secrets = api.get("/server")["secrets"]
    assert (secrets["names"], secrets["writable"]) == (["db", "source"], True)
    assert api.refusal("GET", "/secrets/source").status == 405
    for name in ("..%2Fadmin-password", "..", ".hidden", "instance.properties"):
        body = {"value": CANARY, "replace": True}
        assert api.refusal("PUT", f"/secrets/{name}", body).status == 400, name

    answers = [
        api.deploy({**keys, DB_PASSWORD: "${secret:source}"}),
        api.post(f"{EXAMPLE}/check"),
        api.get(f"{EXAMPLE}/revisions"),
        fetch(api.port, "/api/status"),
    ]
    assert "${secret:source}" in stored_text(server)
    assert PASSWORD not in json.dumps(answers) + stored_text(server)


class Listener(socketserver.ThreadingTCPServer):
    """A server that leads a client of one protocol up to its login, and keeps all that it says."""

    daemon_threads = True
    SEED = b"0123456789abcdefghij"

    def __init__(self, protocol):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.heard = b""
        self._greet = getattr(self, f"_greet_{protocol}")
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def knows(self, password):
        once = hashlib.sha1(password.encode()).digest()
        mask = hashlib.sha1(self.SEED + hashlib.sha1(once).digest()).digest()
        proof = bytes(a ^ b for a, b in zip(once, mask, strict=True))
        return password.encode() in self.heard or proof in self.heard

    def finish_request(self, link, _):
        with contextlib.suppress(OSError):
            self._greet(link)
            self._hear(link)

    def _hear(self, link):
        data = link.recv(1 << 16)
        self.heard += data
        return data

    def _greet_mysql(self, link):
        capabilities = struct.pack("<HBHHB10x", 0xF7FF, 45, 2, 0x000F, 21)
        seed = self.SEED[:8] + b"\0" + capabilities + self.SEED[8:]
        body = b"\x0a8.0.33\0\1\0\0\0" + seed + b"\0mysql_native_password\0"
        link.sendall(struct.pack("<I", len(body)) + body)

    def _greet_rabbitmq(self, link):
        self._hear(link)
        start = struct.pack(">HHBBII5sI5s", 10, 10, 0, 9, 0, 5, b"PLAIN", 5, b"en_US")
        link.sendall(struct.pack(">BHI", 1, 0, len(start)) + start + b"\xce")

    def _greet_pulsar(self, link):
        """Its client begins with the token."""

    def _greet_kafka(self, link):
        versions = struct.pack(">hB" + "hhhx" * 3 + "ix", 0, 4, 3, 0, 4, 17, 0, 0, 18, 0, 3, 0)
        mechanisms = struct.pack(">hih5s", 0, 1, 5, b"PLAIN")
        for answer in (versions, mechanisms):
            correlation = self._hear(link)[8:12]
            link.sendall(struct.pack(">I", 4 + len(answer)) + correlation + answer)


def test_a_definition_takes_no_secret_file_or_variable_but_by_reference(start_api, server, keys):
    outside = server.conf / "private"
    outside.write_text(CANARY)
    api = start_api({"private.value": CANARY}, env={"PRIVATE": CANARY})
    with Listener("mysql") as listener:
        base = {
            **keys,
            ADDRESS: listener.address,
            **output_keys("copy", {"type": "mysql", "url": f"mysql://a@{listener.address}"}),
            **output_keys("bus", {"type": "kafka", "url": f"kafka://{listener.address}"}),
            **output_keys("queue", {"type": "rabbitmq", "url": f"amqp://{listener.address}"}),
            "canal.mq.topic": "changes",
        }
        api.put(EXAMPLE, properties={**base, "millrace.instance.paused": True})
        literals = [
            DB_PASSWORD,
            "millrace.instance.mask.secret",
            "millrace.output.copy.password",
            "millrace.output.bus.kafka.sasl.password",
            "millrace.output.bus.kafka.sasl.jaas.config",
            "millrace.output.queue.rabbitmq.password",
            "pulsarmq.roleToken",
        ]
        files = [
            "millrace.instance.dbPasswordFile",
            "canal.instance.master.clientCertificateKeyStoreUrl",
            "canal.instance.standby.trustCertificateKeyStoreUrl",
            "millrace.mq.trustStore",
            "millrace.output.copy.passwordFile",
            "millrace.output.copy.trustStore",
            "millrace.output.bus.kafka.ssl.keystore.location",
            "kafka.ssl.key.location",
            "kafka.ssl.ca.location",
            "kafka.sasl.kerberos.keytab",
        ]
        references = [
            "${PRIVATE}",
            "${private.value}",
            "${secret:../private}",
            f"${{secret:{outside}}}",
            "${secret:${PRIVATE}}",
            "${secret:db}${PRIVATE}",
            "${secret:none:${PRIVATE}}",
        ]
        bad = [
            *((key, CANARY) for key in literals),
            *((key, str(outside)) for key in files),
            *((key, "${secret:db}/../../private") for key in files),
            *(
                (key, each)
                for key in (DB_PASSWORD, "canal.instance.dbUsername")
                for each in references
            ),
            ("millrace.output.copy.url", f"mysql://a:{CANARY}@{listener.address}"),
            ("millrace.output.copy.url", f"mysql://a@{listener.address}?ssl-ca={outside}"),
            ("millrace.output.queue.url", f"amqp://a:{CANARY}@{listener.address}"),
            ("rabbitmq.host", f"amqp://a:{CANARY}@{listener.address}"),
        ]
        wrong = []
        for key, value in bad:
            for method, path in (("PUT", EXAMPLE), ("POST", f"{EXAMPLE}/tables")):
                reply = api.send(method, path, {"properties": {**base, key: value}})
                if (reply.status, reply.body.get("key")) != (400, key) or CANARY in str(reply.body):
                    wrong.append(f"{method} with {key}={value}: {reply.status} {reply.body}")
        assert not wrong, "\n".join(wrong)
        assert listener.heard == b""
    assert api.get(EXAMPLE)["revision"] == 1


def test_a_secret_leads_to_no_other_file_or_variable(start_api, server, keys, target):
    outside = server.conf / "private"
    outside.write_text(CANARY)
    api = start_api(env={"PRIVATE": CANARY})
    api.put("/secrets/nested", value="${PRIVATE}")
    with Listener("pulsar") as listener:
        bus = {"type": "pulsar", "url": f"pulsar://{listener.address}", "topic": "changes"}
        output = output_keys("bus", {**bus, "pulsarmq.roleToken": "${secret:nested}"})
        api.post(f"{EXAMPLE}/check", properties={**keys, **output})
        assert (listener.knows("${PRIVATE}"), listener.knows(CANARY)) == (True, False)

    url = f"mysql://a@{target.address}?ssl-mode=VERIFY_CA&ssl-ca={outside}"
    api.put("/secrets/url", value=url)
    api.put("/secrets/option", value="ssl-ca")
    for hidden in ("${secret:url}", url.replace("ssl-ca", "${secret:option}")):
        output = output_keys("copy", {"type": "mysql", "url": hidden})
        refusal = api.refusal("PUT", EXAMPLE, {"properties": {**keys, **output}})
        # An error about the file's format would show that it has been read.
        assert (refusal.key, "PEM" in refusal.text) == ("millrace.output.copy.url", False), refusal


def test_a_secret_is_not_shown_through_another_key(api, server, keys, target):
    write_secret(server, "other", CANARY)
    base = {**keys, **output_keys("copy", copy_keys(target))}
    for key in (
        SIZE,
        FILTER,
        "canal.instance.dbUsername",
        "canal.instance.filter.field",
        "canal.instance.master.gtid",
        "canal.instance.master.journal.name",
        "millrace.instance.mask",
        "millrace.instance.timezone",
        "millrace.output.copy.filter",
        "millrace.output.copy.map",
    ):
        body = {"properties": {**base, key: "${secret:other}"}}
        answer = str(api.send("POST", f"{EXAMPLE}/check", body).body)
        assert CANARY.lower() not in answer.lower(), key

    # A RabbitMQ URL may be a secret. Any other secret must not pass for the name of a host.
    for key in ("url", "rabbitmq.host"):
        output = output_keys("queue", {"type": "rabbitmq", key: "${secret:other}"})
        for secret in (f"127.0.0.1:{CANARY}", f"127.0.0.1:{free_port()}"):
            write_secret(server, "other", secret)
            reply = api.send("POST", f"{EXAMPLE}/check", {"properties": {**keys, **output}})
            assert secret not in str(reply.body), key


@pytest.mark.parametrize(
    ("protocol", "address_key", "address", "password_key"),
    [
        ("mysql", ADDRESS, "{}", DB_PASSWORD),
        ("mysql", "canal.instance.standby.address", "{}", DB_PASSWORD),
        ("mysql", "millrace.output.out.url", "mysql://a@{}", "millrace.output.out.password"),
        ("kafka", "millrace.output.out.url", "kafka://{}", "kafka.sasl.password"),
        ("rabbitmq", "millrace.output.out.url", "amqp://{}", "rabbitmq.password"),
        ("pulsar", "millrace.output.out.url", "pulsar://{}", "pulsarmq.roleToken"),
    ],
)
def test_the_credentials_of_the_files_go_to_no_address_of_the_api(
    start_api, server, mysql, protocol, address_key, address, password_key
):
    is_output = address_key.endswith(".url")
    shared = {
        "canal.destinations": "filed",
        ADDRESS: mysql.address,
        "canal.instance.dbUsername": USER,
        DB_PASSWORD: PASSWORD,
    }
    if is_output:
        shared |= {
            "millrace.output.out.type": protocol,
            "millrace.output.out.url": address.format(f"127.0.0.1:{free_port()}"),
            "canal.mq.topic": "changes",
            "kafka.security.protocol": "SASL_PLAINTEXT",
            "kafka.sasl.mechanism": "PLAIN",
            "kafka.sasl.username": "a",
            password_key: PASSWORD,
        }
    api = start_api(shared)
    # The files' own address does get them.
    assert api.post(f"{EXAMPLE}/tables", properties={})["tables"]
    with Listener(protocol) as listener:
        properties = {address_key: address.format(listener.address)}
        for path in (EXAMPLE, "/destinations/filed"):
            api.post(f"{path}/check", properties=properties)
        if is_output:
            own = {"type": protocol, "url": properties[address_key]}
            api.send("POST", "/destinations/filed/outputs/out/check", {"properties": own})
        assert not listener.knows(PASSWORD)

        api.post(f"{EXAMPLE}/check", properties={**properties, password_key: "${secret:db}"})
        assert listener.knows(PASSWORD)
