"""The chart on a real API server. Helm succeeds though Pods are forbidden, so look at the Pods."""

import json
import os
import re

import pytest

from harness.kubernetes import Kubernetes, program
from harness.process import run, scratch_folder, wait_until
from harness.release import CHART, NAME, Release, values_file

SECRET = {"name": "mysql", "key": "password"}
SHOP = {"address": "mysql.shop:3306", "username": "canal", "password": SECRET}
QUICK = {"minReadySeconds": 0}
OWN_SERVERS = {
    "zookeeper": {"servers": "zk1:2181,zk2:2181/cdc"},
    "tsdb": {"url": "jdbc:mysql://meta:3306/cdc", "password": SECRET},
}


@pytest.fixture(scope="module")
def kubernetes():
    with Kubernetes() as control_plane:
        yield control_plane


@pytest.fixture
def release(kubernetes):
    return Release(kubernetes)


def helm(*arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(scratch_folder("helm"))}
    return run([program("helm"), *arguments], env=environment, check=False)


def names(release, kind, group=""):
    return {each["metadata"]["name"] for each in release.get(kind, group)["items"]}


def selected(release, labels):
    query = ",".join(f"{key}={value}" for key, value in labels.items())
    return names(release, f"pods?labelSelector={query}")


def uids(pods):
    return {pod["metadata"]["uid"] for pod in pods}


def test_the_chart_passes_lint():
    result = helm("lint", "--strict", CHART)
    assert result.returncode == 0, result.stdout


def test_the_default_values_give_four_admitted_pods(release):
    notes = release.deploy({})
    servers = release.roll()
    domain = f"{release.namespace}.svc.cluster.local"
    settings = release.get(f"configmaps/{NAME}")["data"]["canal.properties"]
    for part, port in {"zookeeper": 2181, "tsdb": 3306}.items():
        (container,) = release.pod(f"{NAME}-{part}-0")["spec"]["containers"]
        service = release.get(f"services/{NAME}-{part}")["spec"]
        assert selected(release, service["selector"]) == {f"{NAME}-{part}-0"}
        assert service["ports"][0]["targetPort"] == container["ports"][0]["containerPort"] == port
        assert f"{NAME}-{part}.{domain}:{port}" in settings
        assert release.get(f"persistentvolumeclaims/data-{NAME}-{part}-0")
    assert f"{NAME}-zookeeper.{domain}:2181" in notes

    service = release.get(f"services/{NAME}")["spec"]
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert selected(release, service["selector"]) == {f"{NAME}-0", f"{NAME}-1"}
    hosts = (f"{pod['spec']['hostname']}.{pod['spec']['subdomain']}" for pod in servers)
    assert ",".join(f"{host}.{domain}:11111" for host in hosts) in notes
    spec = servers[0]["spec"]
    (container,) = spec["containers"]
    for key, port in zip(
        ("canal.port", "canal.metrics.pull.port"), container["ports"], strict=True
    ):
        assert f"{key} = {port['containerPort']}\n" in settings
    assert "canal.ip = 0.0.0.0\n" in settings
    assert "millrace.node.name = ${POD_NAME}" in settings
    assert container["resources"]["requests"].keys() == {"cpu", "memory"}
    (apart,) = spec["affinity"]["podAntiAffinity"][
        "preferredDuringSchedulingIgnoredDuringExecution"
    ]
    assert apart["podAffinityTerm"]["labelSelector"]["matchLabels"] == service["selector"]

    def budget():
        status = release.get(f"poddisruptionbudgets/{NAME}", "policy")["status"]
        return status["expectedPods"], status["disruptionsAllowed"]

    wait_until(lambda: budget() == (2, 1), "a budget of one of two Pods")


def test_the_namespace_forbids_a_pod_that_runs_as_root(release):
    release.deploy({**OWN_SERVERS, "podSecurityContext": {"runAsNonRoot": False}})
    wait_until(lambda: "violates PodSecurity" in str(release.get("events")), "a refusal")
    assert not names(release, "pods")


def test_upgrades_and_rollbacks_roll_the_pods_and_keep_the_passwords(release):
    release.deploy(QUICK)
    first = release.roll()
    passwords = release.secret()
    assert len(set(passwords.values())) == 3

    release.deploy({**QUICK, "replicas": 3})
    scaled = release.roll()
    assert uids(scaled) > uids(first)

    release.deploy({**QUICK, "replicas": 3, "destinations": {"shop": SHOP}})
    release.pod(f"{NAME}-2", lambda pod: "sources/mysql/password" in str(pod["spec"]))
    assert uids(release.pod(f"{NAME}-{number}") for number in (0, 1)) == uids(first)
    upgraded = release.roll()
    assert not uids(upgraded) & uids(scaled)

    # These need no Secret that the Pods lack.
    own = {"name": f"{NAME}-secrets", "key": "bi"}
    outputs = {"bi": {"type": "kafka", "url": "kafka://k:9092", "password": own}}
    more = {"shop": {**SHOP, "filter": "a.b"}, "crm": {**SHOP, "outputs": outputs}}
    release.deploy({**QUICK, "replicas": 3, "destinations": more})
    assert uids(release.roll()) == uids(upgraded)

    release.deploy({**QUICK, "replicas": 3, "destinations": more, "admin": {"enabled": True}})
    assert not uids(release.roll()) & uids(upgraded)
    admin_password = release.secret(f"{NAME}-admin")
    assert release.secret() == passwords

    release.deploy({**QUICK, **OWN_SERVERS, "auth": {"enabled": False}})
    assert "client-password" not in str(release.roll())

    release.helm("rollback", "cdc", "1")
    restored = release.roll()
    assert [pod["spec"] for pod in restored] == [pod["spec"] for pod in first]
    assert release.secret() == passwords

    release.helm("uninstall", "cdc")
    wait_until(lambda: not names(release, "pods"), "the Pods to go")
    release.deploy({"admin": {"enabled": True}})
    assert release.secret() == passwords
    assert release.secret(f"{NAME}-admin") == admin_password


def zookeeper_password(release):
    """What the nodes log in to ZooKeeper with, or None."""
    settings = release.get(f"configmaps/{NAME}")["data"]["canal.properties"]
    found = re.search(r"millrace\.zookeeper\.password = \$\{(\w+)\}", settings)
    assert ("millrace.zookeeper.user = millrace\n" in settings) == bool(found)
    if not found:
        return None
    (container,) = release.get(f"statefulsets/{NAME}", "apps")["spec"]["template"]["spec"][
        "containers"
    ]
    (variable,) = (each for each in container["env"] if each["name"] == found[1])
    reference = variable["valueFrom"]["secretKeyRef"]
    return release.get(f"secrets/{reference['name']}")["data"][reference["key"]]


def test_the_bundled_zookeeper_gets_a_login_that_outlasts_the_release(release):
    others = {"auth": {"password": SECRET}, "tsdb": {"password": SECRET}}
    assert "without a login" not in release.deploy(others)
    password = zookeeper_password(release)
    assert len(password) >= 32
    release.pod(f"{NAME}-zookeeper-0")
    release.deploy(QUICK)
    assert zookeeper_password(release) == password
    release.helm("uninstall", "cdc")
    release.deploy({})
    assert zookeeper_password(release) == password


def test_a_zookeeper_that_was_installed_without_a_login_gets_one_when_asked(kubernetes, release):
    claim = {
        "metadata": {"name": f"data-{NAME}-zookeeper-0"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }
    kubernetes.request(
        "POST", f"/api/v1/namespaces/{release.namespace}/persistentvolumeclaims", claim
    )
    assert "without a login" in release.deploy({})
    assert zookeeper_password(release) is None

    assert "without a login" not in release.deploy({"zookeeper": {"user": "millrace"}})
    password = zookeeper_password(release)
    assert password
    release.helm("rollback", "cdc", "1")
    release.deploy({})
    assert zookeeper_password(release) == password


def test_a_password_that_would_change_at_each_rendering_is_refused():
    values = {"auth": {"password": SECRET}, "tsdb": {"password": SECRET}}
    assert "Set zookeeper.password" in helm("template", CHART, "-f", values_file(values)).stderr
    values["zookeeper"] = {"password": SECRET}
    rendered = helm("template", CHART, "-f", values_file(values)).stdout
    assert "millrace.zookeeper.password" in rendered
    assert "zookeeper-secret.yaml" not in rendered


def test_own_servers_and_secrets_leave_only_the_nodes(release):
    login = {"name": "clients", "key": "the.password"}
    admin = {"enabled": True, "password": {"name": "operators", "key": "admin"}}
    own = {"auth": {"password": login}, "admin": admin, "secretsFolder": "team"}
    notes = release.deploy({**OWN_SERVERS, **own})
    pods = release.roll()
    assert names(release, "statefulsets", "apps") == {NAME}
    assert not release.get(f"secrets/{NAME}")
    assert not release.get(f"secrets/{NAME}-admin")
    volumes = {each["name"]: each for each in pods[0]["spec"]["volumes"]}
    sources = volumes["secrets"]["projected"]["sources"]
    assert [each["secret"]["name"] for each in sources] == ["operators", "clients"]
    assert volumes["secrets-folder"]["secret"]["secretName"] == "team"
    assert "get secret operators -o jsonpath='{.data.admin}'" in notes
    assert "zk1:2181,zk2:2181/cdc" in notes
    assert r"get secret clients -o jsonpath='{.data.the\.password}'" in notes


def define_monitoring_kind(kubernetes, kind):
    """Without the operator's schema, so any content is taken."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    kubernetes.request(
        "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition
    )
    wait_until(lambda: kind in str(kubernetes.request("GET", f"/apis/{group}/v1")), kind)


def test_the_optional_objects(kubernetes, release):
    define_monitoring_kind(kubernetes, "ServiceMonitor")
    define_monitoring_kind(kubernetes, "PrometheusRule")
    consumers = {"podSelector": {"matchLabels": {"app": "consumer"}}}
    prometheus = {"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}
    note = 'a: "b"\n{{ c }}'
    release.deploy(
        {
            "networkPolicy": {"enabled": True, "clients": [consumers], "monitoring": [prometheus]},
            "serviceMonitor": {"enabled": True},
            "prometheusRule": {"enabled": True, "labels": {"release": "watch"}},
            "tls": {"keyStore": SECRET},
            "antiAffinity": "required",
            "podAnnotations": {"note": note},
        }
    )
    pod = release.roll()[0]
    assert pod["metadata"]["annotations"]["note"] == note
    assert "requiredDuringSchedulingIgnoredDuringExecution" in str(pod["spec"]["affinity"])

    admitted = {}
    for part in ("zookeeper", "tsdb"):
        release.pod(f"{NAME}-{part}-0")
    for policy in release.get("networkpolicies", "networking.k8s.io")["items"]:
        name = min(selected(release, policy["spec"]["podSelector"]["matchLabels"]))
        ports = [port["name"] for port in release.pod(name)["spec"]["containers"][0]["ports"]]
        assert [rule["ports"][0]["port"] for rule in policy["spec"]["ingress"]] == ports
        admitted |= {rule["ports"][0]["port"]: rule["from"] for rule in policy["spec"]["ingress"]}
    (own,) = admitted.pop("tsdb")
    assert f"{NAME}-0" in selected(release, own["podSelector"]["matchLabels"])
    assert admitted == {"client": [consumers], "http": [prometheus], "zookeeper": [own, consumers]}

    monitor = release.get(f"servicemonitors/{NAME}", "monitoring.coreos.com")["spec"]
    service = release.get(f"services/{NAME}")
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    (endpoint,) = monitor["endpoints"]
    assert (endpoint["port"], endpoint["scheme"]) == (service["spec"]["ports"][1]["name"], "https")
    rule = release.get(f"prometheusrules/{NAME}", "monitoring.coreos.com")
    assert rule["metadata"]["labels"]["release"] == "watch"
    alerts = (CHART / "files" / "alerts.yaml").read_text().count("- alert:")
    assert json.dumps(rule["spec"]["groups"]).count('"alert":') == alerts > 0


def shop(**members):
    return {"destinations": {"shop": {**SHOP, **members}}}


def output(**members):
    return shop(outputs={"copy": {"type": "mysql", "url": "mysql://copy@db:3306", **members}})


def test_each_type_of_output_gets_its_password_by_its_own_key():
    shared = {"name": "team", "key": "login"}
    outputs = {
        "k": {"type": "kafka", "url": "kafka://k:9092", "password": shared, "topic": "t"},
        "r": {"type": "rabbitmq", "url": "amqp://r", "password": SECRET},
        "p": {"type": "pulsar", "url": "pulsar://p:6650", "password": shared},
        "m": {"type": "mysql", "url": "mysql://u@m", "password": SECRET, "filter": r"a\.b"},
    }
    values = values_file({**shop(outputs=outputs), "secretsFolder": "team"})
    rendered = helm("template", CHART, "-f", values).stdout
    keys = dict(re.findall(r"millrace\.output\.(\S+) = (.*)", rendered))
    assert keys["k.kafka.sasl.password"] == keys["p.pulsarmq.roleToken"] == "${secret:login}"
    assert keys["m.passwordFile"] == "/etc/millrace-secrets/sources/mysql/password"
    assert (keys["k.topic"], keys["m.filter"]) == ("t", r"a\\.b")
    variable = keys["r.rabbitmq.password"].strip("${}")
    reference = json.dumps(SECRET, sort_keys=True, separators=(",", ":"))
    assert re.search(rf"name: {variable}\s+valueFrom: .secretKeyRef: {reference}", rendered)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicas": 1}, "/replicas"),
        ({"replica": 3}, "'replica'"),
        ({"terminationGracePeriodSeconds": 1}, "/terminationGracePeriodSeconds"),
        ({"auth": {"password": "plain"}}, "/auth/password"),
        ({"destinations": {"../up": SHOP}}, "../up"),
        ({"destinations": {"a,b": SHOP}}, "a,b"),
        ({"destinations": {"shop": {"address": "a:1", "username": "u"}}}, "'password'"),
        (shop(password="plain"), "/destinations/shop/password"),
        (shop(address="jdbc:mysql://a"), "/destinations/shop/address"),
        (shop(properties={"millrace.instance.mask.secret": "plain"}), "mask.secret"),
        ({"properties": {"millrace.zookeeper.password": "plain"}}, "zookeeper.password"),
        ({"properties": {"kafka.sasl.jaas.config": "plain"}}, "jaas.config"),
        ({"admin": {"password": "plain"}}, "/admin/password"),
        (output(url="mysql://copy:plain@db"), "/outputs/copy/url"),
        (output(properties={"password": "plain"}), "'password'"),
        (output(type="redis"), "/outputs/copy/type"),
        ({"properties": {"canal.port": 1}}, "canal.port"),
        ({"properties": {"a=b": "c"}}, "a=b"),
        ({"tsdb": {"url": "jdbc:mysql://meta/cdc"}}, "/tsdb/password"),
        ({"tsdb": {"url": "jdbc:h2:/tmp/h2", "password": SECRET}}, "/tsdb/url"),
        ({"tsdb": {"url": "jdbc:mysql://meta/cdc?password=x", "password": SECRET}}, "/tsdb/url"),
        ({"zookeeper": {"servers": "zk:2181", "user": "cdc"}}, "/zookeeper/password"),
        ({"zookeeper": {"servers": "zk:2181", "password": SECRET}}, "/zookeeper/password"),
        ({"networkPolicy": {"clients": []}}, "/networkPolicy/clients"),
    ],
)
def test_the_schema_refuses(values, named):
    result = helm("template", CHART, "--values", values_file(values))
    assert result.returncode != 0
    assert "don't meet the specifications of the schema" in result.stderr
    assert named in result.stderr
