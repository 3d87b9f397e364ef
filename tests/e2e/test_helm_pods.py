"""The Pods that the chart makes, run as local processes against real ZooKeeper and MySQL."""

import contextlib
import json

import pytest

from drill import node_faults
from drill.consumer import JAVA
from drill.record import Record
from drill.rig import QUICK, Rig
from drill.scene import Layout
from harness.admin import AdminApi
from harness.applier import PRIVILEGES
from harness.certificates import Authority
from harness.client import Client, RefusedError, ids
from harness.container import Container
from harness.kubernetes import Kubernetes
from harness.mysql import PASSWORD, USER
from harness.pod_scene import PodScene
from harness.process import wait_until
from harness.release import NAME, Release
from harness.server import millrace
from harness.tsdb import Tsdb


@pytest.fixture(scope="module")
def kubernetes():
    with Kubernetes() as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def rig():
    with Rig(QUICK) as servers:
        yield servers


@pytest.fixture
def release(kubernetes):
    return Release(kubernetes)


@pytest.fixture
def values(rig, release):
    """The defaults, but for the rig's ZooKeeper and TSDB."""
    tsdb = Tsdb(rig.tsdb_host)
    password = release.create_secret("tsdb", password=PASSWORD)["password"]
    return {
        "zookeeper": {"servers": f"{rig.zookeeper.hosts}/{release.namespace}"},
        "tsdb": {"url": tsdb.url(), "username": tsdb.name, "password": password},
    }


@pytest.fixture
def start(release):
    containers = []

    def start_container(pod):
        containers.append(Container(release, pod))
        return containers[-1]

    yield start_container
    for container in containers:
        container.kill()
        print(container.output, container.log)


def start_servers(release, start):
    servers = [start(release.pod(f"{NAME}-{number}")) for number in range(2)]
    for server in servers:
        server.wait_until_ready()
    return servers


def wait_for_status(values, condition, what):
    def find():
        result = millrace("status", "--json", "--zk", values["zookeeper"]["servers"])
        return result.stdout and condition(json.loads(result.stdout))

    return wait_until(find, what)


def wait_for_state(values, state):
    """Returns the only destination, once it has a standby."""

    def find(status):
        found = (each for each in status["destinations"] if each["state"] == state)
        return next((each for each in found if each["standbys"]), None)

    return wait_for_status(values, find, f"the state {state}")


def helm_test(release, start):
    """Returns whether it passed, and what its Pod printed."""
    helm, pod = release.start_test()
    container = start(pod)
    release.set_status(pod, {"phase": "Succeeded" if container.wait() == 0 else "Failed"})
    return helm.wait() == 0, container.output


def test_a_client_logs_in_with_the_generated_password_and_text_stays_text(
    rig, release, values, start
):
    password = " p\\n${HOME}$(x)é "
    rig.primary.create_account("odd", "IDENTIFIED BY 'first'")
    rig.primary.sql("ALTER USER odd IDENTIFIED BY %s", password)
    rig.primary.sql("CREATE DATABASE shop; CREATE DATABASE shop2")
    tables = ["shop2.t1", "shop.`td`", "shop.t1", "shop.`${x}é`"]
    for table in tables:
        rig.primary.sql(f"CREATE TABLE {table} (id INT PRIMARY KEY)")
    shop = {
        "address": rig.primary.address,
        "username": "odd",
        "password": release.create_secret("source", password=password)["password"],
        "filter": r"shop\.t\d,shop\.\Q${x}\Eé",
        "properties": {
            "millrace.instance.consumer.idle.timeout": 36_000_000,
            "canal.instance.filter.black.regex": "none\ncanal.instance.filter.rows=true",
        },
    }
    release.deploy({**values, "destinations": {"shop": shop}})
    servers = start_servers(release, start)
    host, port = wait_for_state(values, "serving")["leader"].split(":")
    assert host == "127.0.0.1"
    with contextlib.closing(Client(int(port), "shop")) as client, pytest.raises(RefusedError):
        client.login("canal", "")
    with contextlib.closing(Client(int(port), "shop")) as client:
        client.login("canal", release.secret()["client-password"])
        client.subscribe()
        for number, table in enumerate(tables):
            rig.primary.sql(f"INSERT INTO {table} VALUES ({number})")
        entries = client.read_to_id(3)
    assert [(each.database, each.table) for each in entries if each.kind == "INSERT"] == [
        ("shop", "t1"),
        ("shop", "${x}é"),
    ]

    passed, output = helm_test(release, start)
    assert passed
    assert "2 of 2 nodes are registered, and 1 of 1 destinations are served" in output
    assert servers[0].stop() == 0
    passed, output = helm_test(release, start)
    assert not passed
    assert "1 of 2 nodes are registered" in output


def test_new_destinations_and_outputs_restart_no_pod(rig, release, values, start):
    source, target = rig.primary, rig.tsdb_host
    source.create_account("crm", "IDENTIFIED BY 'Its-own-7'")
    target.create_account("copier", "IDENTIFIED BY 'Its-own-8'", privileges=PRIVILEGES)
    for name in ("first", "crm"):
        source.sql(f"CREATE DATABASE {name}; CREATE TABLE {name}.t (id INT PRIMARY KEY)")
    first = {"address": source.address, "username": USER, "password": values["tsdb"]["password"]}
    values |= {
        "auth": {"enabled": False},
        "admin": {"enabled": True},
        "properties": {"canal.auto.scan.interval": 1},
        "destinations": {"first": {**first, "filter": r"first\.t"}},
    }
    release.deploy(values)
    servers = start_servers(release, start)
    pods = [pod["metadata"]["uid"] for pod in release.roll()]
    api = AdminApi(servers[0].ports["http"], release.secret(f"{NAME}-admin")["password"])
    before = wait_for_state(values, "serving")

    def update_volumes():
        for server in servers:
            server.update_volumes()

    def subscribe(name):
        leader = api.wait_for(f"/destinations/{name}", state="serving")["leader"]
        client = Client(int(leader.split(":")[1]), name)
        client.login()
        client.subscribe()
        return contextlib.closing(client)

    with subscribe("first") as client:
        # The kubelet may bring the destination's file before its password.
        folder = f"{NAME}-secrets"
        crm = {**first, "username": "crm", "password": {"name": folder, "key": "crm"}}
        values["destinations"]["crm"] = crm = {**crm, "filter": r"crm\.t"}
        release.deploy(values)
        update_volumes()
        servers[0].wait_for(lambda: "[crm] cannot start" in servers[0].log, "it missed the secret")
        release.create_secret(folder, crm="Its-own-7")
        update_volumes()
        term = api.wait_for("/destinations/crm", state="serving")["term"]

        copy = {
            "type": "mysql",
            "url": f"mysql://copier@{target.address}",
            "secretProperties": release.add_to_secret(folder, password="Its-own-8"),
            "properties": {"map": "crm=crm_copy"},
        }
        values["destinations"]["crm"] = {**crm, "outputs": {"copy": copy}}
        release.deploy(values)
        update_volumes()
        by_api = {
            "canal.instance.master.address": source.address,
            "canal.instance.dbUsername": "crm",
            "canal.instance.dbPassword": "${secret:crm}",
        }
        api.deploy(by_api, "by-api")
        api.wait_for("/destinations/crm/outputs/copy", state="reading")
        source.sql("INSERT INTO first.t VALUES (1); INSERT INTO crm.t VALUES (2)")
        api.catch_up("copy", "crm")
        assert list(target.sql("SELECT id FROM crm_copy.t")) == [(2,)]

        reference = release.add_to_secret(folder, second="Its-own-9")["second"]
        target.sql("ALTER USER copier IDENTIFIED BY 'Its-own-9'")
        del copy["secretProperties"]
        copy["password"] = reference
        release.deploy(values)
        update_volumes()
        wait_until(
            lambda: "passwordFile" in api.get("/destinations/crm/outputs/copy")["properties"],
            "the changed output",
        )
        source.sql("INSERT INTO crm.t VALUES (3)")
        api.catch_up("copy", "crm")
        assert list(target.sql("SELECT id FROM crm_copy.t")) == [(2,), (3,)]
        assert ids(client.read_to_id(1)) == [1]

    assert [pod["metadata"]["uid"] for pod in release.roll()] == pods
    assert api.get("/destinations/first")["term"] == before["term"]
    assert api.get("/destinations/crm")["term"] == term

    api.post("/destinations/crm/pause")
    api.wait_for("/destinations/crm", state="paused")
    passed, output = helm_test(release, start)
    assert passed
    assert "2 of 2 destinations are served or paused" in output

    # Here the filter moves to the server's keys, which a running Pod does not read again.
    values["properties"]["canal.instance.filter.regex"] = r"first\.t"
    values["destinations"]["first"] = first
    release.deploy(values)
    update_volumes()
    for server in servers:
        server.wait_for(lambda s=server: "[first] keeps its old settings" in s.log, "it refused")
    assert api.get("/destinations/first")["revision"] == before["revision"]


def test_a_blocked_destination_fails_the_test_hook_and_no_probe(rig, release, values, start):
    shop = {
        "address": rig.primary.address,
        "username": USER,
        "password": values["tsdb"]["password"],
        "properties": {"canal.instance.master.journal.name": "mysql-bin.999999"},
    }
    release.deploy({**values, "destinations": {"shop": shop}})
    servers = start_servers(release, start)
    wait_for_state(values, "blocked")
    assert all(each.probe("liveness") and each.probe("readiness") for each in servers)
    passed, output = helm_test(release, start)
    assert not passed
    assert "blocked" in output


def test_nodes_without_a_destination_register_their_host_names_and_are_probed_over_tls(
    release, values, start
):
    store = Authority("cdc").issue("cdc").as_pem().read_text()
    secrets = release.create_secret("own", store=store, zookeeper="Zk-5d1e")
    values["zookeeper"] |= {"user": "cdc", "password": secrets["zookeeper"]}
    notes = release.deploy(
        {
            **values,
            "register": "hostname",
            "logFormat": "json",
            "tls": {"keyStore": secrets["store"]},
        }
    )
    servers = start_servers(release, start)
    nodes = wait_for_status(values, lambda now: len(now["nodes"]) == 2 and now["nodes"], "2 nodes")
    assert ",".join(sorted(f"{each['address'].split(':')[0]}:11111" for each in nodes)) in notes
    assert json.loads(servers[0].log.splitlines()[0])


def upgrade_and_roll_back(scene, record):
    """`helm upgrade` and `helm rollback`, each Pod replaced in the controller's order"""
    nodes = {node.name: node for node in scene.nodes}
    handovers = []

    def replace(pod):
        node = nodes[pod["metadata"]["name"]]
        assert pod["metadata"]["uid"] != node.process.pod["metadata"]["uid"]
        scene.wait_for_row(scene.writer.alter())
        leads = record.before_fault() is node
        stopped = record.now()
        node.stop()
        if leads:
            record.takeover("from SIGTERM to the first new entry", stopped)
            handovers.append(node)
        node.boot()  # As on a cluster, the roll goes on as soon as the probe passes.

    scene.release.deploy({**scene.values, "logFormat": "json"})
    scene.release.roll(replace)
    assert all(node.process.log.startswith("{") for node in scene.nodes)
    scene.release.helm("rollback", "cdc")
    scene.release.roll(replace)
    assert not any(node.process.log.startswith("{") for node in scene.nodes)
    assert len(handovers) >= 2


@pytest.mark.parametrize(
    ("play", "layout"),
    [
        (node_faults.kill_after_flush, Layout(consumer=JAVA, alter_every=0)),
        (node_faults.rolling_restart, Layout(nodes=3, consumer=JAVA)),
        (upgrade_and_roll_back, Layout(consumer=JAVA)),
    ],
    ids=["kill", "rolling", "upgrade"],
)
def test_the_drill_passes(rig, release, play, layout, capsys):
    with PodScene(rig, layout, release) as scene:
        record = Record(scene)
        try:
            scene.start()
            play(scene, record)
            scene.restore()
            record.finish()
        finally:
            print(*(node.log for node in scene.nodes), sep="\n")
        with capsys.disabled():
            print(f"\n{play.__doc__}")
            print(*(f"  {label:32}{text}" for label, text in record.lines()), sep="\n")
        assert not record.violations()
