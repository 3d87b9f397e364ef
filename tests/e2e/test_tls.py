"""TLS to the source. A proxy sees every connection, so none can be in plaintext unnoticed."""

import pytest

from harness.certificates import STORE_PASSWORD, Authority, rsa_identity
from harness.client import ids
from harness.mysql import DEFAULT_VERSION, PASSWORD, USER
from harness.process import wait_until
from harness.server import millrace

SSL_REQUEST_SIZE = 36
TLS_HANDSHAKE = 0x16


@pytest.fixture(scope="module")
def authority():
    return Authority("the authority")


@pytest.fixture(scope="module")
def tls_options(authority):
    certificate, key = authority.issue("the source", "127.0.0.1")
    return f"--ssl-ca={authority.certificate}", f"--ssl-cert={certificate}", f"--ssl-key={key}"


@pytest.fixture
def mysql(source, tls_options):
    return source(DEFAULT_VERSION, *tls_options)


@pytest.fixture
def plain_mysql(source):
    return source(DEFAULT_VERSION, "--tls-version=")


@pytest.fixture
def configure(server, new_proxy):
    """Points the server at MySQL through a proxy, which it returns."""

    def through_proxy(mysql, mode, properties=None, host="127.0.0.1"):
        proxy = new_proxy(mysql.port, host)
        link = {"master.address": proxy.address, "master.sslMode": mode}
        server.configure(mysql, link | (properties or {}))
        return proxy

    return through_proxy


def key_store(role, store_type, path):
    prefix = f"master.{role}CertificateKeyStore"
    store = {f"{prefix}Type": store_type, f"{prefix}Url": f"file:{path}"}
    return store | ({f"{prefix}Password": STORE_PASSWORD} if store_type == "PKCS12" else {})


def trusting(authority):
    return key_store("trust", "PEM", authority.certificate)


def plaintext_links(proxy):
    """What was sent on each link that carried anything but a request for TLS and then TLS."""
    assert proxy.links
    return [
        bytes(link.sent)
        for link in proxy.links
        if len(link.sent) > SSL_REQUEST_SIZE
        and (link.sent[0] != SSL_REQUEST_SIZE - 4 or link.sent[SSL_REQUEST_SIZE] != TLS_HANDSHAKE)
    ]


def assert_streams(mysql, server):
    client = server.start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, REPEAT('a', 100000))")
    assert ids(client.read_to_id(1)) == [1]
    assert millrace("check", "--conf", server.conf).returncode == 0
    assert STORE_PASSWORD not in server.log


def assert_refused(server, reason):
    server.launch().wait_for_log(rf"(?i)\[example\].*({reason})")
    assert "] started" not in server.log
    assert millrace("check", "--conf", server.conf).returncode == 1


def test_disabled_is_plaintext(mysql, server, configure):
    proxy = configure(mysql, "DISABLED")
    assert_streams(mysql, server)
    assert any(USER.encode() in sent for sent in plaintext_links(proxy))
    assert not any(PASSWORD.encode() in sent for sent in plaintext_links(proxy))


@pytest.mark.parametrize("mode", ["PREFERRED", "REQUIRED"])
def test_modes_that_do_not_verify_need_no_authority(mysql, server, configure, mode):
    proxy = configure(mysql, mode, host="127.0.0.2")
    assert_streams(mysql, server)
    assert plaintext_links(proxy) == []


@pytest.mark.parametrize("mode", ["VERIFY_CA", "VERIFY_IDENTITY"])
@pytest.mark.parametrize("store_type", ["PEM", "PKCS12"])
def test_verified(mysql, server, configure, authority, mode, store_type):
    path = authority.certificate if store_type == "PEM" else authority.as_pkcs12()
    proxy = configure(mysql, mode, key_store("trust", store_type, path))
    assert_streams(mysql, server)
    assert plaintext_links(proxy) == []


@pytest.mark.parametrize("mode", ["VERIFY_CA", "VERIFY_IDENTITY"])
@pytest.mark.parametrize("trusted", ["another authority", "the system's"])
def test_an_unknown_authority_is_refused(mysql, server, configure, mode, trusted):
    store = trusting(Authority(trusted)) if trusted == "another authority" else {}
    proxy = configure(mysql, mode, store)
    assert_refused(server, "certificate")
    assert plaintext_links(proxy) == []


def test_verify_ca_accepts_another_name(mysql, server, configure, authority):
    proxy = configure(mysql, "VERIFY_CA", trusting(authority), host="127.0.0.2")
    assert_streams(mysql, server)
    assert plaintext_links(proxy) == []


def test_verify_identity_refuses_another_name(mysql, server, configure, authority):
    proxy = configure(mysql, "VERIFY_IDENTITY", trusting(authority), host="127.0.0.2")
    assert_refused(server, "certificate")
    assert plaintext_links(proxy) == []


@pytest.mark.parametrize("store_type", ["PEM", "PKCS12"])
def test_client_certificate(mysql, server, configure, authority, store_type):
    user = f"holder_{store_type}"
    mysql.create_account(user, f"IDENTIFIED BY '{PASSWORD}' REQUIRE SUBJECT '/CN=millrace'")
    account = trusting(authority) | {"dbUsername": user}
    configure(mysql, "VERIFY_IDENTITY", account)
    assert_refused(server, "Access denied")
    server.stop()

    identity = authority.issue("millrace")
    path = identity.as_pem() if store_type == "PEM" else identity.as_pkcs12()
    proxy = configure(mysql, "VERIFY_IDENTITY", account | key_store("client", store_type, path))
    assert_streams(mysql, server)
    assert plaintext_links(proxy) == []


def test_only_the_listed_tls_versions_are_used(source, server, configure):
    mysql = source(DEFAULT_VERSION, "--tls-version=TLSv1.2")
    proxy = configure(mysql, "REQUIRED", {"master.tlsVersions": "TLSv1.3"})
    assert_refused(server, "TLS")
    assert plaintext_links(proxy) == []
    server.stop()
    configure(mysql, "REQUIRED", {"master.tlsVersions": "TLSv1.2"})
    assert_streams(mysql, server)


# It leads to 127.0.0.1, but is not written as a loopback address, so it gets a remote host's mode.
REMOTE_LOOKING = "127.1"


def by_default(server, mysql, proxy, properties=None):
    address = proxy.address.replace("127.0.0.1", REMOTE_LOOKING)
    server.configure(mysql, {"master.address": address} | (properties or {}))


def test_the_default_beyond_loopback_is_tls(mysql, server, new_proxy):
    proxy = new_proxy(mysql.port)
    by_default(server, mysql, proxy, {"millrace.instance.snapshot": "initial"})
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(server.start().subscribe(rf"{mysql.database}\.t").read_to_id(1)) == [1]
    assert "with TLS" in server.succeed("check")
    assert plaintext_links(proxy) == []


def test_one_cut_handshake_does_not_give_up_tls(mysql, server, new_proxy):
    proxy = new_proxy(mysql.port)
    proxy.cut_after(200)  # Behind the greeting.
    by_default(server, mysql, proxy)
    assert_streams(mysql, server)
    assert not proxy.cut_is_pending
    assert plaintext_links(proxy) == []


def test_the_default_bears_the_old_tls_of_early_5_7(source, server, new_proxy):
    certificate, key = rsa_identity("early 5.7")
    mysql = source("5.7.20", f"--ssl-cert={certificate}", f"--ssl-key={key}")
    assert mysql.value("SELECT @@have_ssl") == "YES"
    proxy = new_proxy(mysql.port)
    password = server.conf / "password"
    password.write_text("wrong")
    by_default(server, mysql, proxy, {"millrace.instance.dbPasswordFile": password})
    server.launch()
    wait_until(lambda: len(plaintext_links(proxy) if proxy.links else []) >= 2, "a second login")
    password.write_text(PASSWORD)
    server.wait_for_start()
    client = server.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]
    # Each failed handshake counts towards max_connect_errors.
    assert sum(link.sent[:1] == bytes([SSL_REQUEST_SIZE - 4]) for link in proxy.links) == 2
    assert server.log.count("going on in plaintext") == 1
    assert "rows travel in plaintext" in server.succeed("check")


def test_preferred_bears_a_source_without_tls(plain_mysql, server, configure):
    configure(plain_mysql, "PREFERRED")
    assert_streams(plain_mysql, server)


@pytest.mark.parametrize("mode", ["REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"])
def test_other_modes_never_fall_back(plain_mysql, server, configure, authority, mode):
    proxy = configure(plain_mysql, mode, trusting(authority))
    assert_refused(server, "TLS")
    assert plaintext_links(proxy) == []


def test_a_jks_store_is_answered_with_the_conversion_command(mysql, server, configure):
    store = server.conf / "trust.jks"
    store.write_bytes(bytes.fromhex("feedfeed 00000002 00000000") + bytes(20))
    configure(mysql, "VERIFY_CA", key_store("trust", "JKS", store))
    result = millrace("check", "--conf", server.conf)
    assert result.returncode != 0
    assert "keytool -importkeystore" in result.stdout + result.stderr


def test_tail_takes_tls_settings_from_its_url(mysql, authority):
    url = f"mysql://{USER}:{PASSWORD}@{mysql.address}?ssl-mode=VERIFY_CA&ssl-ca="
    result = millrace("tail", url + str(Authority("another").certificate))
    assert result.returncode == 1
    assert "certificate" in result.stderr
