"""Rewritten password files and key stores count for the next connection, with no restart."""

import base64
import shutil
import socket
import ssl

import pytest

from harness.applier import ACCOUNT
from harness.certificates import Authority
from harness.client import RefusedError, ids
from harness.mysql import DEFAULT_VERSION, PASSWORD
from harness.process import PATIENCE, free_port, scratch_folder
from harness.prometheus import fetch
from harness.tsdb import Tsdb

RENEWED = "Nw-52ab-secret"


@pytest.fixture
def password_file():
    path = scratch_folder("password") / "password"
    path.write_text(PASSWORD)
    return path


def test_the_passwords_of_a_source_and_a_history(mysql, server, new_proxy, password_file):
    mysql.create_account("rotating")
    tsdb, proxy = Tsdb(mysql), new_proxy(mysql.port)
    keys = {
        "master.address": proxy.address,
        "dbUsername": "rotating",
        "millrace.instance.dbPasswordFile": password_file,
        "millrace.instance.tsdb.dbPasswordFile": password_file,
        "tsdb.dbPassword": None,
    }
    client = server.configure(mysql, tsdb.settings(proxy.address) | keys).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    for account in ("rotating", tsdb.name):
        mysql.sql(f"ALTER USER {account} IDENTIFIED BY '{RENEWED}'")
    password_file.write_text(RENEWED)
    proxy.cut()
    mysql.sql("ALTER TABLE t ADD w INT; INSERT INTO t VALUES (2, 'b', 3)")
    assert ids(client.read_to_id(2)) == [2]
    assert RENEWED not in server.log


def test_the_password_of_the_ports(mysql, new_server, password_file):
    port = free_port()
    keys = {"millrace.passwordFile": password_file, "canal.metrics.pull.port": port}
    server = new_server(keys).configure(mysql).start()
    server.connect().login("", PASSWORD)
    password_file.write_text(RENEWED)
    server.connect().login("", RENEWED)
    login = base64.b64encode(f"any:{RENEWED}".encode()).decode()
    assert fetch(port, "/api/status", headers={"Authorization": f"Basic {login}"})[0] == 200
    with pytest.raises(RefusedError):
        server.connect().login("", PASSWORD)


def test_both_passwords_of_apply(mysql, new_server, target, new_applier, new_proxy, password_file):
    server = new_server({"millrace.passwordFile": password_file}).configure(mysql).start()
    target.sql(f"CREATE DATABASE {mysql.database}")
    to_target, to_server = new_proxy(target.port), new_proxy(server.port)
    files = ["--password-file", str(password_file), "--target-password-file", str(password_file)]
    server.port = int(to_server.address.split(":")[1])
    applier = new_applier(server, target, *files, address=to_target.address).start()
    applier.catch_up(mysql)
    target.sql(f"ALTER USER {ACCOUNT} IDENTIFIED BY '{RENEWED}'")
    password_file.write_text(RENEWED)
    to_target.cut()
    to_server.cut()
    mysql.sql("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
    applier.catch_up(mysql)
    assert target.sql(f"SELECT id FROM {mysql.database}.u") == [(1,)]


def test_the_key_stores_for_a_source(source, server, new_proxy):
    old, new = Authority("old"), Authority("new")
    folder = scratch_folder("tls")

    def install(authority):
        certificate, key = authority.issue("the source")
        files = {"ca": authority.certificate, "cert": certificate, "key": key}
        for name, path in (files | {"client": authority.issue("millrace").as_pem()}).items():
            shutil.copy(path, folder / name)

    install(old)
    options = (f"--ssl-{name}={folder / name}" for name in ("ca", "cert", "key"))
    mysql = source(DEFAULT_VERSION, *options)
    mysql.create_account("holder", f"IDENTIFIED BY '{PASSWORD}' REQUIRE X509")
    proxy = new_proxy(mysql.port)
    keys = {
        "master.address": proxy.address,
        "dbUsername": "holder",
        "master.sslMode": "VERIFY_IDENTITY",
        "master.trustCertificateKeyStoreUrl": folder / "ca",
        "master.clientCertificateKeyStoreUrl": folder / "client",
    }
    client = server.configure(mysql, keys).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    install(new)
    mysql.sql("ALTER INSTANCE RELOAD TLS")
    proxy.cut()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(client.read_to_id(2)) == [2]


def test_the_key_store_of_the_ports(mysql, new_server):
    authority, http_port = Authority("the authority"), free_port()
    store = scratch_folder("tls") / "server.pem"
    shutil.copy(authority.issue("old").as_pem(), store)
    keys = {"millrace.tls.keyStore": store, "canal.metrics.pull.port": http_port}
    server = new_server(keys).configure(mysql).start()
    context = ssl.create_default_context(cafile=authority.certificate)

    def name_at(port):
        with (
            socket.create_connection(("127.0.0.1", port), PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname="127.0.0.1") as link,
        ):
            return link.getpeercert()["subject"][0][0][1]

    def names():
        return name_at(server.port), name_at(http_port)

    assert names() == ("old", "old")
    renewed = authority.issue("new")
    shutil.copy(renewed.certificate, store)  # The key is still to come.
    assert names() == ("old", "old")
    assert server.log.count("holds no private key") == 1
    shutil.copy(renewed.as_pem(), store)
    assert names() == ("new", "new")
