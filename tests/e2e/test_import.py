"""`millrace import canal-admin`, against a stand-in for canal-admin."""

import json
import shutil
import socket

import pytest

from harness.admin import enable_admin, write_secret
from harness.canal_admin import CANAL_ADMIN_PASSWORD, CanalAdmin
from harness.certificates import Authority
from harness.client import ids, rows
from harness.mysql import PASSWORD, USER
from harness.server import millrace

# What canal-admin's templates have, in short.
SERVER_TEXT = """
canal.port = 11111
canal.admin.port = 11110
canal.admin.passwd = 4ACFE3202A5FF5CF467898FC58AAB1D615029441
canal.destinations =
canal.auto.scan = true
canal.instance.global.mode = manager
canal.instance.global.manager.address = ${canal.admin.manager}
canal.file.data.dir = ${canal.conf.dir}
canal.instance.tsdb.dir = ${canal.file.data.dir:../conf}/${canal.instance.destination:}
canal.instance.tsdb.url = jdbc:h2:${canal.instance.tsdb.dir}/h2;CACHE_SIZE=1000;MODE=MYSQL;
canal.instance.tsdb.dbPassword = canal
canal.instance.binlog.image = FULL,MINIMAL,NOBLOB
canal.instance.filter.dml.delete = false
canal.mq.flatMessage = true
kafka.bootstrap.servers = 127.0.0.1:6667
kafka.acks = all
kafka.retries = 0
kafka.kerberos.enable = false
kafka.kerberos.krb5.file = ../conf/kerberos/krb5.conf
rocketmq.producer.group = test
rabbitmq.host =
"""


def instance_text(*lines, address="127.0.0.1:3306"):
    login = (f"canal.instance.dbUsername={USER}", f"canal.instance.dbPassword={PASSWORD}")
    usual = ("canal.instance.master.journal.name=", "canal.mq.topic=changes")
    return "\n".join((f"canal.instance.master.address={address}", *login, *usual, *lines))


@pytest.fixture
def canal_admin():
    with CanalAdmin() as mock:
        yield mock


@pytest.fixture
def api(server):
    return enable_admin(server, secrets={})


def run_import(server, url, *options, password=CANAL_ADMIN_PASSWORD):
    command = ("import", "canal-admin", url, "--conf", server.conf, *options)
    result = millrace(*command, env={"MILLRACE_PASSWORD": password, "OF_THIS_PROCESS": "private"})
    print(result.stdout, result.stderr)
    for secret in (PASSWORD, CANAL_ADMIN_PASSWORD, "private"):
        assert secret not in result.stdout + result.stderr
    return result


def outcomes(result):
    """What the output says of each instance."""
    lines = (line.split(": ", 1) for line in result.stdout.splitlines() if line[0] != " ")
    return dict(line for line in lines if len(line) == 2)


def files_of(server):
    return {path: path.read_bytes() for path in server.conf.rglob("*") if path.is_file()}


def test_instances_become_destinations_that_deliver(mysql, server, api, canal_admin):
    mysql.sql("CREATE TABLE u LIKE t")
    group = canal_admin.add_group("server", "one", SERVER_TEXT + f"db = {mysql.database}")
    text = instance_text(
        r"canal.instance.filter.regex=${db}\\.t",
        "canal.instance.filter.dml.delete=true",
        "canal.instance.parser.parallelThreadSize=7",
        "canal.instance.filter.regx=a",
        address=mysql.address,
    )
    shop = canal_admin.add_instance(group, "shop", text)
    canal_admin.add_instance(group, "stopped", text, status="0")
    canal_admin.add_instance(group, "新的", text, status=None)

    before = files_of(server)
    dry = run_import(server, canal_admin.url, "--dry-run")
    assert (dry.returncode, files_of(server)) == (0, before)
    server.launch()
    api.wait_until_up()
    result = run_import(server, canal_admin.url)
    assert result.returncode == 0
    assert outcomes(result) == {
        "shop": "created",
        "stopped": "created, paused",
        "新的": "created, paused",
    }
    planned = dry.stdout.replace("would be created", "created").splitlines()[:-2]
    assert result.stdout.splitlines()[:-1] == planned
    for line in (
        "the server's text wins: canal.instance.filter.dml.delete",
        "no effect in Millrace: canal.instance.parser.parallelThreadSize",
        "does not know them: canal.instance.filter.regx",
        "a broker that is not used: canal.mq.topic",
    ):
        assert f"{line}\n" in result.stdout
    assert "belong in canal.properties" not in result.stdout

    destination = api.wait_for("/destinations/shop", state="serving", owner="api")
    assert destination["properties"] == {
        "canal.instance.master.address": mysql.address,
        "canal.instance.dbUsername": USER,
        "canal.instance.dbPassword": "${secret:shop.dbPassword}",
        "canal.instance.filter.regex": rf"{mysql.database}\.t",
        "canal.instance.binlog.image": "FULL,MINIMAL,NOBLOB",
    }
    client = server.subscribe(name="shop")
    mysql.sql("INSERT INTO u VALUES (9, 'u'); INSERT INTO t VALUES (1, 'a'); DELETE FROM t")
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    entries = client.read_to_id(2)
    assert [each.kind for each in entries if each.table] == ["INSERT", "DELETE", "INSERT"]
    api.wait_for("/destinations/stopped", state="paused")
    api.post("/destinations/stopped/resume")
    api.wait_for("/destinations/stopped", state="serving")

    shop["content"] = instance_text("canal.instance.dbPassword=another")
    again = run_import(server, canal_admin.url)
    assert again.returncode == 0
    assert set(outcomes(again).values()) == {"exists already, and stays as it is"}
    assert api.get("/destinations/shop")["revision"] == destination["revision"]
    assert (server.conf / "secrets/shop.dbPassword").read_text().strip() == PASSWORD
    assert not api.get("/destinations/stopped")["paused"]


def test_a_consumer_goes_on_from_a_copied_cursor(mysql, new_server, server, api, canal_admin):
    old = new_server().configure(mysql, name="shop").start()
    client = old.subscribe(name="shop")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    old.wait_for_cursor(mysql.position(), "shop")
    old.stop()
    mysql.sql("INSERT INTO t VALUES (2, 'between the two')")
    stored = json.loads(old.meta_file("shop").read_text())
    as_canal_writes = {
        "destination": "shop",
        "clientDatas": [
            {
                "clientIdentity": each["clientIdentity"],
                "cursor": {key: each["cursor"][key] for key in ("identity", "postion")},
            }
            for each in stored["clientDatas"]
        ],
    }
    (server.conf / "shop").mkdir()
    server.meta_file("shop").write_text(json.dumps(as_canal_writes))

    group = canal_admin.add_group("server", "one", SERVER_TEXT)
    canal_admin.add_instance(group, "shop", instance_text(address=mysql.address))
    assert run_import(server, canal_admin.url).returncode == 0
    server.launch().wait_for_start("shop")
    assert ids(server.subscribe(name="shop").read_to_id(2)) == [2]


def test_a_cluster_gets_destinations_and_asks_for_their_secrets(mysql, cluster, canal_admin):
    node = cluster.configure()
    tsdb = {f"canal.instance.{key}": value for key, value in cluster.tsdb.settings().items()}
    node.add_keys(tsdb)
    api = enable_admin(node, secrets={})
    text = SERVER_TEXT + "canal.zkServers = zk:2181\ncanal.instance.tsdb.url = jdbc:mysql://m/t"
    group = canal_admin.add_group("cluster", "main", text)
    for name in ("example", "shop"):
        canal_admin.add_instance(group, name, instance_text(address=mysql.address))
    node.start()

    result = run_import(node, canal_admin.url, "--paused")
    assert outcomes(result) == {
        "example": "exists already, and stays as it is",
        "shop": "created, paused",
    }
    assert "to every other node" in result.stdout
    assert (
        "These belong in canal.properties:\n    canal.instance.tsdb.dbPassword = ******\n"
        "    canal.instance.tsdb.url = jdbc:mysql://m/t\n    canal.zkServers = zk:2181\n"
    ) in result.stdout
    node.succeed("destination", "resume", "shop")
    api.wait_for("/destinations/shop", state="serving")
    client = node.subscribe(r".*\.t", name="shop")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert rows(client.read_to_id(1)) == [{"id": "1", "v": "a"}]


@pytest.mark.usefixtures("api")
def test_one_group_is_chosen_and_all_its_pages_are_read(server, canal_admin):
    main = canal_admin.add_group("cluster", "main", None)
    twin = canal_admin.add_group("server", "twin", SERVER_TEXT)
    canal_admin.add_group("server", "twin", SERVER_TEXT)
    canal_admin.add_instance(twin, "other", instance_text())
    names = [f"d{number}" for number in range(101)]
    for name in names:
        canal_admin.add_instance(main, name, instance_text())

    def plan(*options):
        return run_import(server, canal_admin.url + "/#/canalServer", "--dry-run", *options)

    for choice in ((), ("--from", "twin"), ("--from", "none")):
        result = plan(*choice)
        assert result.returncode == 2
        assert "main (cluster:1), twin (server:1), twin (server:2)" in result.stderr
    assert list(outcomes(plan("--from", "main"))) == names
    assert list(outcomes(plan("--from", twin))) == ["other"]
    assert list(outcomes(plan("--from", "main", "--instance", "d77"))) == ["d77"]
    assert "no instance other" in plan("--from", "main", "--instance", "other").stderr


@pytest.mark.usefixtures("api")
def test_what_cannot_be_imported_leaves_nothing_and_can_be_mended(server, canal_admin, tmp_path):
    group = canal_admin.add_group("server", "one", SERVER_TEXT)
    store = "canal.instance.master.trustCertificateKeyStoreUrl"
    cases = {
        "group": (["canal.instance.master1.address=a:1"], "group instances are not supported"),
        "variable": (["canal.instance.dbPassword=${OF_THIS_PROCESS}"], "--local"),
        "reference": (["canal.instance.dbUsername=${:$}{secret:taken.dbPassword}"], "cannot hold"),
        "tls": (["canal.instance.master.sslMode=VERIFY_CA", f"{store}=file:/ca.pem"], "/ca.pem"),
        "taken": ([], "taken.dbPassword"),
        "../up": ([], "name"),
    }
    for name, (lines, _) in cases.items():
        canal_admin.add_instance(group, name, instance_text(*lines))
    canal_admin.add_instance(group, "good", instance_text("the rest of a line, private"))
    write_secret(server, "taken.dbPassword", "another")
    folder = server.conf / "secrets"

    for options in (["--dry-run"], []):
        result = run_import(server, canal_admin.url, *options)
        said = outcomes(result)
        assert result.returncode == 1
        assert said.pop("good").endswith("created")
        for name, (_, reason) in cases.items():
            assert said[name].startswith("cannot be imported")
            assert reason in said[name]
    assert {each.name for each in folder.iterdir()} == {"good.dbPassword", "taken.dbPassword"}
    assert (folder / "taken.dbPassword").read_text() == "another"

    write_secret(server, "taken.dbPassword", f"{PASSWORD}\n")
    shutil.copy(Authority("db").certificate, folder / "tls.master.trustCertificateKeyStoreUrl")
    (tmp_path / "local").write_text("OF_THIS_PROCESS = given")
    said = outcomes(run_import(server, canal_admin.url, "--local", tmp_path / "local"))
    assert {name for name in said if said[name] == "created"} == {"variable", "tls", "taken"}
    assert (folder / "variable.dbPassword").read_text().strip() == "given"


@pytest.mark.parametrize(
    ("mode", "lines", "kind", "url"),
    [
        ("kafka", "", "kafka", "kafka://127.0.0.1:6667"),
        (
            "rabbitMQ",
            f"rabbitmq.host=127.0.0.1\nrabbitmq.exchange=x\nrabbitmq.password={PASSWORD}",
            "rabbitmq",
            "amqp://127.0.0.1",
        ),
        (
            "rabbitMQ",
            f"rabbitmq.host=amqp://u:{PASSWORD}@127.0.0.1\nrabbitmq.exchange=x",
            "rabbitmq",
            "${secret:shop.millrace.output.rabbitmq.url}",
        ),
        ("pulsarMQ", "pulsarmq.serverUrl=pulsar://127.0.0.1:1", "pulsar", "pulsar://127.0.0.1:1"),
    ],
    ids=["kafka", "rabbitmq", "rabbitmq-uri", "pulsar"],
)
@pytest.mark.usefixtures("api")
def test_a_broker_becomes_an_output_on_canals_cursor(server, canal_admin, mode, lines, kind, url):
    group = canal_admin.add_group("server", "one", f"{SERVER_TEXT}canal.serverMode={mode}\n{lines}")
    canal_admin.add_instance(group, "shop", instance_text("canal.mq.database.hash=false"))
    result = run_import(server, canal_admin.url)
    assert outcomes(result) == {"shop": "created"}
    assert "only from the server's text: canal.mq.database.hash" in result.stdout
    shown = server.succeed("destination", "show", "shop")
    for key, value in {"type": kind, "url": url, "clientId": 1001}.items():
        assert f"millrace.output.{kind}.{key} = {value}\n" in shown
    assert "canal.mq.topic = changes\n" in shown


@pytest.mark.usefixtures("api")
def test_the_modes_of_both_sides_are_compared(server, canal_admin):
    for mode in ("kafka", "rocketMQ"):
        group = canal_admin.add_group("server", mode, f"{SERVER_TEXT}canal.serverMode={mode}")
        canal_admin.add_instance(group, mode, instance_text())

    def plan(mode):
        return run_import(server, canal_admin.url, "--dry-run", "--from", mode)

    assert "cannot publish in the mode rocketmq" in plan("rocketMQ").stdout
    server.add_keys({"canal.serverMode": "kafka", "kafka.retries": 5})
    assert "canal.serverMode is kafka here and rocketmq" in plan("rocketMQ").stderr
    same = plan("kafka")
    assert same.returncode == 0
    assert "kafka.bootstrap.servers = 127.0.0.1:6667" in same.stdout
    assert "millrace.output" not in same.stdout


@pytest.mark.usefixtures("api")
def test_logins_addresses_and_tls(server, canal_admin, tmp_path):
    def refusal(url, *options, **login):
        result = run_import(server, url, *options, **login)
        return result.returncode, result.stderr

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for (code, text), expected in [
            (refusal(canal_admin.url, password="wrong"), (1, "refuses the login")),
            (refusal(canal_admin.url, password=""), (2, "--password-file")),
            (refusal(canal_admin.url), (2, "no cluster and no server")),
            (refusal(canal_admin.url + "/elsewhere"), (2, "HTTP status 404")),
            (refusal(canal_admin.url.replace("//", "//admin:private@")), (2, "not in the URL")),
            (refusal(canal_admin.url.replace("http", "ftp")), (2, "must start with http")),
            (refusal(f"127.0.0.1:{deaf.getsockname()[1]}"), (3, "cannot read from canal-admin")),
        ]:
            assert code == expected[0]
            assert expected[1] in text

    authority = Authority("admin")
    (tmp_path / "password").write_text(f"{CANAL_ADMIN_PASSWORD}\n", "utf-8")
    with CanalAdmin(authority.issue("admin").as_pem()) as secure:
        secure.add_group("cluster", "main", "")
        assert "certificate" in refusal(secure.url)[1]
        options = ("--ca", authority.certificate, "--password-file", tmp_path / "password")
        assert refusal(secure.url, *options, password="") == (0, "")
