"""Metrics, alert rules, the dashboard's queries, probes and logs."""

import contextlib
import json
import re
import socket
import time

import pytest

from harness.client import RefusedError, ids, password_hash
from harness.mysql import PASSWORD
from harness.outputs import named
from harness.paths import ROOT
from harness.process import PATIENCE, free_port, wait_until
from harness.prometheus import Prometheus, Scrape, fetch, promtool, scrape_until

RULES = ROOT / "helm/millrace/files/alerts.yaml"
DASHBOARD = ROOT / "helm/millrace/files/dashboard.json"
PORT = "canal.metrics.pull.port"
HISTORY_LOGIN = {"tsdb.dbUsername": "history", "tsdb.dbPassword": PASSWORD}
CAUGHT_UP = dict.fromkeys(("read", "delivered", "acked", "stored"), 0)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(new_server, port):
    return new_server({PORT: port})


def wait_for_lag(port, expected, **labels):
    return scrape_until(
        port, lambda seen: seen.by("millrace_lag_bytes", "stage", **labels) == expected
    )


def test_canals_series(mysql, server, port):
    client = server.configure(mysql).start().subscribe()
    fresh = Scrape(port)
    assert fresh.value("canal_instance_store_produce_seq") == -1
    assert fresh.value("canal_instance_store_consume_seq") == -1
    assert not client.get().entries

    start = mysql.position()
    mysql.sql(
        "SET TIMESTAMP = UNIX_TIMESTAMP() - 100; INSERT INTO t VALUES (1, 'a'), (2, 'b');"
        "SET TIMESTAMP = DEFAULT"
    )
    scrape_until(port, lambda seen: seen.value("canal_instance_transactions") == 1)
    client.get()
    client.rollback()
    batch = client.get()
    client.ack(batch.id)
    client.identity["client_id"] = b"7"  # Which has not subscribed.
    with pytest.raises(RefusedError) as refusal:
        client.get()

    seen = scrape_until(port, lambda seen: seen.value("canal_instance_client_request_error"))
    size = sum(entry.size for entry in batch.entries)
    for name, labels, value in [
        ("", {"mode": "spring"}, 1),
        ("_subscriptions", {}, 1),
        ("_parser_mode", {"parallel": "false"}, 1),
        ("_publish_blocking_time", {"parser": "0"}, 0),
        ("_transactions", {}, 1),
        ("_store", {"batchMode": "MEMSIZE", "size": "16384"}, 1),
        ("_store_produce_seq", {}, 2),
        ("_store_consume_seq", {}, 2),
        ("_store_produce_mem", {}, size),
        ("_store_consume_mem", {}, size),
        ("_put_rows", {}, 2),
        ("_get_rows", {}, 4),
        ("_ack_rows", {}, 2),
        ("_traffic_delay", {}, 0),
        ("_client_empty_batches", {}, 1),
        ("_client_request_error", {"errorCode": str(refusal.value.code)}, 1),
        ("_client_request_latency_count", {}, 8),
    ]:
        sample = (f"canal_instance{name}", {"destination": "example", **labels}, value)
        assert sample in seen.samples, seen.text
    assert seen.by("canal_instance_client_packets", "packetType") == {
        "SUBSCRIPTION": 1,
        "GET": 2,
        "CLIENTACK": 1,
        "CLIENTROLLBACK": 2,
    }
    buckets = seen.by("canal_instance_client_request_latency_bucket", "le")
    assert list(buckets) == ["2.5", "10.0", "25.0", "100.0", "+Inf"]
    assert buckets["+Inf"] == 8
    assert 2 * size < seen.value("canal_instance_client_bytes") < 2 * size + 500
    written = mysql.position().offset - start.offset
    assert seen.value("canal_instance_received_binlog_bytes", parser="0") >= written
    assert 0 <= seen.value("canal_instance_sink_blocking_time") < 1000
    for stage in ("put", "get", "ack"):
        assert 100_000 <= seen.value(f"canal_instance_{stage}_delay") < 160_000
    assert seen.value("millrace_replays_total") == 1
    assert seen.by("millrace_rows_total", "stage") == {"read": 2, "delivered": 4, "acked": 2}


def test_lag_at_each_stage(either_mysql, server, port):
    mysql = either_mysql
    client = server.configure(mysql).start().subscribe()
    mysql.sql(
        "SET TIMESTAMP = UNIX_TIMESTAMP() - 5000; INSERT INTO t VALUES (1, 'a');"
        "SET TIMESTAMP = DEFAULT"
    )
    client.read_to_id(1)
    assert wait_for_lag(port, CAUGHT_UP).by("millrace_lag_seconds", "stage") == CAUGHT_UP

    began, first = time.time(), mysql.position().offset
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    second = mysql.position().offset
    client.read_to_id(2, ack=False)
    mysql.sql("INSERT INTO t VALUES (3, 'c')")
    end = mysql.position().offset
    behind = {"read": 0, "delivered": end - second, "acked": end - first, "stored": end - first}
    wait_for_lag(port, behind)
    seen = scrape_until(port, lambda seen: seen.value("millrace_lag_seconds", stage="acked"))
    assert seen.value("millrace_lag_seconds", stage="acked") <= time.time() - began + 1
    assert seen.value("millrace_lag_seconds", stage="read") == 0
    assert seen.value("millrace_open_batches") >= 1
    assert seen.value("millrace_buffer_use_ratio") == pytest.approx(6 / 16384)

    # A new file holds no transaction, yet an idle consumer has to get to its end.
    client.rollback()
    client.read_to_id(3)
    mysql.sql("FLUSH BINARY LOGS")
    total = sum(row[1] for row in mysql.sql("SHOW BINARY LOGS"))
    scrape_until(port, lambda seen: seen.value("millrace_source_binlog_bytes") == total)
    seen = wait_for_lag(port, CAUGHT_UP)
    assert seen.by("millrace_lag_seconds", "stage") == CAUGHT_UP
    assert seen.value("millrace_open_batches") == seen.value("millrace_buffer_bytes") == 0


def test_a_full_buffer_and_the_time_to_purge(mysql, server, port):
    with mysql.settings(binlog_expire_logs_seconds=7000):
        server.configure(mysql, {"memory.buffer.size": 16}).start().subscribe()
        seen = scrape_until(port, lambda seen: seen.value("millrace_time_to_purge_seconds"))
        assert seen.value("millrace_time_to_purge_seconds") == 7000
        assert seen.value("millrace_source_retention_seconds") == 7000

        mysql.sql("INSERT INTO t VALUES (1, REPEAT('x', 100000))")
        scrape_until(port, lambda seen: seen.value("millrace_buffer_use_ratio") >= 1)
        began = time.time()
        mysql.sql("FLUSH BINARY LOGS; INSERT INTO t VALUES (2, REPEAT('x', 100000))")
        seen = scrape_until(
            port, lambda seen: 0 < (seen.value("millrace_time_to_purge_seconds") or 0) < 7000
        )
        assert seen.value("millrace_time_to_purge_seconds") >= 6999 - (time.time() - began)
        assert seen.value("millrace_lag_bytes", stage="read") > 100000
        assert seen.value("canal_instance_sink_blocking_time") > 500


def test_blocked_reasons_fail_no_probe_and_show_no_values(mysql, server, port):
    mysql.create_account("stranger", "IDENTIFIED BY 'another'")
    server.configure(mysql).start().subscribe()
    server.stop()
    mysql.end_dumps()
    mysql.sql("INSERT INTO t VALUES (1, 'confidential')")
    mysql.purge_binlog()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = f"127.0.0.1:{deaf.getsockname()[1]}"
        server.configure(mysql, {"master.address": away}, "away")
        server.configure(mysql, {"dbUsername": "stranger"}, "denied")
        server.configure(mysql, {"tsdb.url": f"jdbc:mysql://{away}/h", **HISTORY_LOGIN}, "history")
        server.configure(mysql, name="text").launch().wait_for_start("text")
        server.subscribe(name="text")
        mysql.sql(
            "SET binlog_format = STATEMENT; INSERT INTO t VALUES (2, 'confidential');"
            "SET binlog_format = ROW"
        )
        server.read_to_refusal()
        expected = {
            "example": "purged",
            "away": "source_unreachable",
            "denied": "access",
            "history": "history_unreachable",
            "text": "statement_format",
        }
        seen = scrape_until(
            port,
            lambda seen: (
                len(seen.by("millrace_blocked", "destination")) == len(expected)
                and seen.value("millrace_source_up")
            ),
        )
    for name, reason in expected.items():
        assert seen.by("millrace_blocked", "reason", destination=name) == {reason: 1}
    assert seen.value("millrace_time_to_purge_seconds") == 0
    assert seen.by("millrace_source_up", "destination")["away"] == 0
    assert fetch(port, "/healthz") == fetch(port, "/readyz") == (200, "ok\n")
    assert not re.search(f"confidential|{PASSWORD}", seen.text + server.log)


def test_a_destination_that_cannot_use_the_source_hides_it_from_no_other(mysql, server, port):
    server.configure(mysql, {"master.sslMode": "VERIFY_IDENTITY"}, "a")
    server.configure(mysql, {"binlog.image": "MINIMAL"}, "b")
    server.configure(mysql).launch()
    up = {"a": 0, "b": 1, "example": 1}
    seen = scrape_until(
        port,
        lambda seen: (
            seen.by("millrace_source_up", "destination") == up
            and len(seen.by("millrace_blocked", "destination")) == 2
        ),
    )
    assert set(seen.by("millrace_blocked", "destination")) == {"a", "b"}


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_outage_is_counted_and_logged_once(mysql, new_server, new_proxy, sever, port, form):
    proxy = new_proxy(mysql.port)
    server = new_server({PORT: port, "millrace.log.format": form})
    server.configure(mysql, {"master.address": proxy.address}).launch().wait_for_log("started; ")
    server.port = int(server.wait_for_log(r"listening on [\d.]+:(\d+)")[1])
    client = server.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'confidential')")
    scrape_until(port, lambda seen: seen.value("canal_instance_transactions"))
    mend = sever(proxy)
    seen = scrape_until(port, lambda seen: seen.value("millrace_blocked"))
    assert seen.by("millrace_blocked", "reason") == {"source_unreachable": 1}
    # By now the stream has tried five times, at the least.
    scrape_until(port, lambda seen: seen.value("canal_instance_put_delay") >= 3000)
    mend()
    mysql.sql("INSERT INTO t VALUES (2, 'confidential')")
    scrape_until(port, lambda seen: seen.value("canal_instance_transactions") == 2)
    assert ids(client.get().entries) == [1, 2]
    seen = scrape_until(port, lambda seen: not seen.value("millrace_blocked"))
    assert seen.value("millrace_reconnects_total") == 1
    server.stop()

    lines = server.log.splitlines()
    if form == "json":
        events = [json.loads(line) for line in lines]
        assert all(re.fullmatch(r"[\d-]{10}T[\d:.]{12}Z", event["time"]) for event in events)
    else:
        shape = r"[\d-]{10} [\d:.]{12} (?P<level>\w+) (\[(?P<destination>\w+)\] )?(?P<message>.*)"
        events = [re.fullmatch(shape, line).groupdict() for line in lines]
    general = [event["message"].split()[0] for event in events if not event.get("destination")]
    assert general == ["listening", "stopping"]
    assert {event.get("destination") for event in events} == {None, "example"}
    # One for the link that was cut, and one for the attempts.
    assert 1 <= sum(event["level"] == "warning" for event in events) <= 2
    assert "confidential" not in server.log + seen.text


def test_a_cluster_under_a_real_prometheus(cluster, mysql, new_proxy, sever, zookeeper):
    ports = [free_port(), free_port()]
    proxy = new_proxy(int(zookeeper.hosts.rsplit(":", 1)[1]))
    with contextlib.closing(Prometheus(ports, RULES)) as prometheus:
        # The target of both outputs refuses the login.
        copy = {"type": "mysql", "url": f"mysql://nobody@{mysql.address}", "filter": r"none\.t"}
        instance = {
            "millrace.instance.schema.diff.period": 500,
            **named({"refused": copy, "resting": copy}),
        }
        first = cluster.start_leader({PORT: ports[0]}, instance)
        keys = {PORT: ports[1], "canal.zkServers": proxy.address + cluster.chroot}
        second = cluster.start_standby(keys, instance)
        client = first.subscribe()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        client.read_to_id(1)
        leader, standby = Scrape(ports[0]), Scrape(ports[1])
        assert (leader.value("millrace_leader"), leader.value("millrace_term")) == (1, 1)
        assert (standby.value("millrace_leader"), standby.value("canal_instance")) == (0, None)
        assert fetch(ports[1], "/readyz")[0] == 200

        first.succeed("output", "pause", "resting")
        prometheus.wait_for('millrace_output_paused{output="resting"} == 1')
        prometheus.wait_for('ALERTS{alertname=~"MillraceOutput.*", output="refused"}')
        seen = Scrape(ports[0])
        assert set(seen.by("millrace_output_blocked", "output")) == {"refused"}
        assert not seen.value("millrace_blocked")

        mysql.sql(
            "SET binlog_format = STATEMENT; INSERT INTO t VALUES (2, 'b'); SET binlog_format = ROW"
        )
        prometheus.wait_for('ALERTS{alertname="MillraceBlocked", reason="statement_format"}')
        dashboard = json.loads(DASHBOARD.read_text())
        queries = [
            target["expr"].replace("$destination", "example").replace("$__rate_interval", "1m")
            for panel in dashboard["panels"]
            for target in panel["targets"]
        ]
        (while_paused,) = (query for query in queries if "millrace_paused" in query)
        for query in set(queries) - {while_paused}:
            prometheus.wait_for(query)
        (group,) = prometheus.ask("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
        asked = " ".join(rule["query"] for rule in group["rules"])
        used = set(re.findall(r"millrace_\w+", asked + json.dumps(dashboard["templating"])))
        assert used <= set(prometheus.ask("label/__name__/values"))
        # The purge rules join two series, which shows only where both are.
        (purge,) = (rule for rule in group["rules"] if rule["name"] == "MillracePurgeImminent")
        assert "0.1" in purge["query"]
        near_purge = purge["query"].replace("0.1", "2")
        prometheus.wait_for(f"({near_purge}) and millrace_output_paused == 1")
        first.succeed("destination", "pause", "example")
        prometheus.wait_for(f"({near_purge}) and on (destination) {while_paused}")
        first.succeed("destination", "resume", "example")
        assert not prometheus.ask("query", query='ALERTS{alertname="MillraceNoLeader"}')["result"]

    # Canal's names break the conventions that promtool checks.
    ours = [line for line in Scrape(ports[0]).text.splitlines(True) if "canal_" not in line]
    promtool("check", "metrics", stdin="".join(ours))

    first.stop()
    cluster.wait_for(leader=second.address)
    seen = scrape_until(ports[1], lambda seen: seen.value("millrace_leader"))
    assert seen.value("millrace_term") == 2
    sever(proxy)
    wait_until(lambda: fetch(ports[1], "/readyz")[0] == 503, "the node to be unready")
    assert ("millrace_zookeeper_up", {}, 0) in Scrape(ports[1]).samples
    assert fetch(ports[1], "/healthz")[0] == 200


def test_each_alert_fires_and_a_healthy_cluster_raises_none(tmp_path):
    of_client = 'destination="d",client="1"'

    of_output = 'destination="d",client="-7",output="bi"'

    def lag(stage, consumer=of_client):
        return f'millrace_lag_seconds{{{consumer},stage="{stage}"}}'

    def output_blocked(reason):
        return {f'millrace_output_blocked{{{of_output},reason="{reason}"}}': "1+0x30"}

    purge = f"millrace_time_to_purge_seconds{{{of_client}}}"
    output_purge = f"millrace_time_to_purge_seconds{{{of_output}}}"
    output_paused = f"millrace_output_paused{{{of_output}}}"
    paused = 'millrace_paused{destination="d"}'
    set_aside = f"millrace_set_aside_rows{{{of_output}}}"
    output_lags = {lag(stage, of_output): "400+0x30" for stage in CAUGHT_UP}
    healthy = {
        'up{job="j",instance="a"}': "1+0x30",
        'up{job="other",instance="z"}': "0+0x30",
        'millrace_build_info{job="j",instance="a"}': "1+0x30",
        'millrace_leader{destination="d",instance="a",node="x"}': "1+0x30",
        'millrace_leader{destination="d",instance="b",node="y"}': "0+0x30",
        "millrace_zookeeper_up": "1+0x30",
        'millrace_source_retention_seconds{destination="d"}': "1000+0x30",
        purge: "1000+0x30",
        f"millrace_buffer_use_ratio{{{of_client}}}": "0+0x30",
        f"millrace_consumer_active{{{of_client}}}": "1+0x30",
        **{lag(stage): "0+0x30" for stage in CAUGHT_UP},
        f"millrace_buffer_use_ratio{{{of_output}}}": "0+0x30",
        f"millrace_consumer_active{{{of_output}}}": "1+0x30",
        **dict.fromkeys((paused, output_paused, set_aside), "0+0x30"),
    }
    faults = [
        ({}, []),
        ({'millrace_blocked{destination="d",reason="purged"}': "1+0x30"}, ["Blocked"]),
        ({'millrace_blocked{destination="d",reason="zookeeper"}': "1+0x30"}, ["Interrupted"]),
        ({'millrace_leader{destination="d",instance="a",node="x"}': "0+0x30"}, ["NoLeader"]),
        (
            {
                'up{job="j",instance="a"}': "1 0+0x30",
                'millrace_build_info{job="j",instance="a"}': "1 stale",
            },
            ["NodeDown"],
        ),
        ({"millrace_zookeeper_up": "0+0x30"}, ["ZooKeeperUnreachable"]),
        ({purge: "400+0x30"}, ["PurgeApproaching"]),
        ({purge: "90+0x30"}, ["PurgeApproaching", "PurgeImminent"]),
        ({lag("read"): "400+0x30"}, ["ReadingLags"]),
        ({lag("acked"): "400+0x30"}, ["ConsumerLags"]),
        ({lag("stored"): "400+0x30"}, ["CursorNotStored"]),
        ({f"millrace_replays_total{{{of_client}}}": "0+1x30"}, ["Replaying"]),
        ({f"millrace_reconnects_total{{{of_client}}}": "0+1x30"}, ["Reconnecting"]),
        ({'millrace_schema_drift_tables{destination="d"}': "2+0x30"}, ["SchemaDrift"]),
        (output_blocked("held_ddl"), ["OutputBlocked"]),
        (output_blocked("target"), ["OutputInterrupted"]),
        (
            {
                **output_blocked("purged"),
                'millrace_blocked{destination="d",reason="purged"}': "1+0x30",
            },
            ["Blocked"],
        ),
        ({set_aside: "2+0x30"}, ["RowsSetAside"]),
        (output_lags, ["ReadingLags", "ConsumerLags"]),
        ({**output_lags, output_paused: "1+0x30", output_purge: "400+0x30"}, ["PurgeApproaching"]),
        ({lag("acked"): "400+0x30", output_paused: "1+0x30"}, ["ConsumerLags"]),
        (
            {**output_lags, lag("acked"): "400+0x30", paused: "1+0x30", output_purge: "90+0x30"},
            ["PurgeApproaching", "PurgeImminent"],
        ),
    ]
    shown = {name for _, names in faults for name in names}
    assert shown == set(re.findall(r"alert: Millrace(\w+)", RULES.read_text()))
    tests = [
        {
            "interval": "1m",
            "input_series": [
                {"series": series, "values": values} for series, values in (healthy | fault).items()
            ],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "20m",
                    "exp_samples": [
                        {"labels": f'{{alertname="Millrace{name}"}}', "value": 1} for name in names
                    ],
                }
            ],
        }
        for fault, names in faults
    ]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("check", "rules", RULES)
    promtool("test", "rules", tmp_path / "tests.yaml")


def test_paths_logins_and_bad_requests(mysql, new_server, port):
    login = {"canal.user": "u", "canal.passwd": password_hash("p")}
    server = new_server({PORT: port, **login}).configure(mysql).start()
    assert "canal_instance{" in fetch(port, "/")[1]
    assert fetch(port, "/metrics?a=b", "HEAD") == (200, "")
    assert fetch(port, "/nothing")[0] == 404
    assert fetch(port, "/metrics", "POST")[0] == 405
    assert fetch(port, "/status")[0] == fetch(port, "/api/status")[0] == 401
    assert fetch(port, "/api/status", headers={"Authorization": "Basic dTpw"})[0] == 200
    assert fetch(port, "/healthz", headers={"Long": "x" * 10_000})[0] == 200
    assert fetch(port, "/healthz", headers={"Long": "x" * 20_000})[0] == 400
    many = {f"Field{number}": "x" * 500 for number in range(80)}
    assert fetch(port, "/healthz", headers=many)[0] == 400

    with contextlib.ExitStack() as stack:

        def send(data):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
            link.sendall(data)
            return link

        assert send(b"\x00\x01 nonsense\r\n\r\n").recv(12) == b"HTTP/1.1 400"
        for _ in range(150):  # More than it serves at a time.
            send(b"GET /healthz HT")
        began = time.monotonic()
        assert fetch(port, "/healthz")[0] == 200
        server.stop()
        assert time.monotonic() - began < 8  # They have ten seconds to ask.
