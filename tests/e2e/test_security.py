"""TLS on the client and HTTP ports, passwords, and slowed logins."""

import base64
import hmac
import http.client
import os
import pty
import socket
import ssl
import subprocess
import time

import pytest

from harness.certificates import STORE_PASSWORD, Authority
from harness.client import RefusedError, password_hash
from harness.paths import MILLRACE
from harness.process import PATIENCE, free_port, run
from harness.server import environment

PASSWORD = "pä ss:wörd"
LOGIN = {"canal.user": "ann", "canal.passwd": password_hash(PASSWORD)}


@pytest.fixture(scope="module")
def authority():
    return Authority("ours")


@pytest.fixture
def tls(authority):
    return {"millrace.tls.keyStore": authority.issue("server").as_pem()}


@pytest.fixture
def start(new_server, mysql):
    return lambda keys, instance=None: new_server(keys).configure(mysql, instance).start()


def status_of(connection, path, login=None):
    headers = {"Authorization": b"Basic " + base64.b64encode(login.encode())} if login else {}
    try:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.read()
        return response.status
    finally:
        connection.close()


def test_apply_copies_large_masked_batches_over_tls(
    mysql, target, start, tls, authority, new_applier
):
    key = "k" * 16
    tables = "CREATE TABLE m (id INT PRIMARY KEY, g VARCHAR(64) CHARSET gbk, j JSON)"
    mysql.sql(tables)
    target.sql(
        f"CREATE DATABASE {mysql.database}; USE {mysql.database}; {tables};"
        "ALTER TABLE m MODIFY j TEXT; CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)"
    )
    rules = f"{mysql.database}.m:g=prefix(1)/j=hash"
    server = start(tls, {"millrace.instance.mask": rules, "millrace.instance.mask.secret": key})
    applier = new_applier(server, target, "--server-ca", str(authority.certificate)).start()
    mysql.sql("INSERT INTO t VALUES (0, REPEAT('large', 1000000))")
    values = ", ".join(f"({number}, REPEAT(MD5({number}), 40))" for number in range(1, 3000))
    mysql.sql(f"INSERT INTO t VALUES {values}; INSERT INTO m VALUES (1, '漢字', '[1.5]')")
    applier.catch_up(mysql)
    digest = "SELECT COUNT(*), SUM(CRC32(CONCAT(id, v))) FROM t"
    assert target.sql(digest) == mysql.sql(digest)
    hashed = hmac.new(key.encode(), b"[1.5]", "sha256").hexdigest()
    assert target.sql("SELECT g, j FROM m") == [("漢", hashed)]
    assert applier.metrics()["connections_total"] == 1


@pytest.mark.parametrize(
    ("issuer", "address", "reason"),
    [("theirs", "127.0.0.1", "issuer"), ("ours", "127.0.0.2", "mismatch")],
)
def test_apply_refuses_a_certificate(
    target, start, authority, new_applier, issuer, address, reason
):
    identity = (authority if issuer == "ours" else Authority(issuer)).issue("server", address)
    server = start({"millrace.tls.keyStore": identity.as_pem()})
    applier = new_applier(server, target, "--server-ca", str(authority.certificate)).launch()
    applier.wait_for_log(f"the TLS certificate of 127.0.0.1 is not accepted: .*{reason}")
    assert "subscribed" not in server.log


def test_apply_does_not_fall_back_to_plaintext(target, start, new_applier):
    applier = new_applier(start({}), target, "--server-tls").launch()
    applier.wait_for_log("the TLS handshake with 127.0.0.1 failed")


def test_a_plaintext_client_is_refused(start, tls):
    server = start(tls | {"millrace.login.timeout": 300})
    with pytest.raises(ConnectionResetError):
        server.connect()
    server.wait_for_log("no TLS handshake .* millrace.tls.ports = http")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_both_ports_speak_each_version(start, authority, version):
    port = free_port()
    store = {
        "millrace.tls.keyStore": authority.issue("server").as_pkcs12(),
        "millrace.tls.keyStorePassword": STORE_PASSWORD,
    }
    server = start(store | LOGIN | {"canal.metrics.pull.port": port})
    context = ssl.create_default_context(cafile=authority.certificate)
    context.minimum_version = context.maximum_version = version
    with (
        socket.create_connection(("127.0.0.1", server.port), PATIENCE) as plain,
        context.wrap_socket(plain, server_hostname="127.0.0.1") as link,
        link.makefile("rb") as frames,
    ):
        size = int.from_bytes(frames.read(4), "big")
        assert 0 < size == len(frames.read(size))

    https = http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=context)
    for path in ("/metrics", "/healthz", "/readyz"):
        assert status_of(https, path) == 200
    for path in ("/status", "/api/status"):
        assert status_of(https, path) == 401
        assert status_of(https, path, f"ann:{PASSWORD}") == 200
    with pytest.raises(ConnectionError):
        status_of(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE), "/metrics")
    assert STORE_PASSWORD not in server.log


def test_tls_on_the_http_port_alone(start, tls, authority):
    port = free_port()
    start(tls | {"millrace.tls.ports": "http", "canal.metrics.pull.port": port}).subscribe()
    context = ssl.create_default_context(cafile=authority.certificate)
    https = http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=context)
    assert status_of(https, "/healthz") == 200


def test_failed_logins_slow_the_next_ones(start):
    """Only lower bounds are checked, which no load on the machine can break."""
    port = free_port()
    server = start(LOGIN | {"canal.metrics.pull.port": port})
    began = time.monotonic()
    for user, password in (("ann", "wrong"), ("bob", PASSWORD)):
        with pytest.raises(RefusedError, match="auth failed"):
            server.connect().login(user, password)
    server.connect().login("ann", PASSWORD)
    assert time.monotonic() - began >= 0.125 + 0.25

    web = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    began = time.monotonic()
    logins = ("ann:wrong", f"bob:{PASSWORD}", f"ann:{PASSWORD}")
    assert [status_of(web, "/api/status", login) for login in logins] == [401, 401, 200]
    assert time.monotonic() - began >= 0.125 + 0.25
    assert PASSWORD not in server.log


def passwd(text):
    return run([MILLRACE, "passwd"], stdin=text, env=environment(), check=False)


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n", "\n{}\n \n\n"])
def test_passwd_reads_a_pipe(form):
    assert passwd(form.format(PASSWORD)).stdout == password_hash(PASSWORD) + "\n"


def test_passwd_keeps_blanks_and_says_so():
    result = passwd("word \n")
    assert result.stdout == password_hash("word ") + "\n"
    assert "blanks at the start or end count" in result.stderr


@pytest.mark.parametrize(("text", "reason"), [("\n", "is empty"), ("# a\nb\n", "several lines")])
def test_passwd_refuses(text, reason):
    result = passwd(text)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert reason in result.stderr


def test_a_password_typed_unseen_logs_in(start):
    terminal, device = pty.openpty()
    with subprocess.Popen(
        [MILLRACE, "passwd"],
        stdin=device,
        stderr=device,
        stdout=subprocess.PIPE,
        env=environment(),
        start_new_session=True,
    ) as process:
        assert os.read(terminal, 100) == b"Password: "
        os.write(terminal, f"{PASSWORD}\n".encode())
        printed = process.communicate(timeout=PATIENCE)[0].decode()
    assert os.read(terminal, 100) == b"\r\n"
    os.close(terminal)
    os.close(device)

    client = start({"canal.passwd": printed.strip()}).connect()
    with pytest.raises(RefusedError, match="auth failed"):
        client.login("", "wrong")
    client.login("", PASSWORD)


def test_a_password_file_wins(start, tmp_path):
    (tmp_path / "password").write_text("from the file\r\n")
    client = start(LOGIN | {"millrace.passwordFile": tmp_path / "password"}).connect()
    with pytest.raises(RefusedError, match="auth failed"):
        client.login("ann", PASSWORD)
    client.login("ann", "from the file")
