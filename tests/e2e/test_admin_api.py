"""The admin API of a single node. The client holds each exchange to the OpenAPI description."""

import contextlib
import hashlib
import json
import re
import socketserver
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import openapi_spec_validator
import pytest
import test_admin_cluster  # noqa: F401 Its tests exercise what only a cluster has.

from harness.admin import (
    ADMIN_PASSWORD,
    DESCRIPTION,
    EXERCISED,
    OPERATIONS,
    AdminApi,
    basic,
    copy_keys,
    enable_admin,
    exercises,
    output_keys,
    source_keys,
    write_secret,
)
from harness.client import RefusedError, ids, password_hash
from harness.mysql import PASSWORD, USER
from harness.paths import ROOT
from harness.process import PATIENCE, free_port, wait_until
from harness.prometheus import fetch

EXAMPLE = "/destinations/example"
COPY = f"{EXAMPLE}/outputs/copy"
CLIENT = f"{EXAMPLE}/consumers/1001"
ADDRESS = "canal.instance.master.address"
DB_PASSWORD = "canal.instance.dbPassword"
FILTER = "canal.instance.filter.regex"
SIZE = "canal.instance.memory.buffer.size"
# It stands for whatever the API must not get at.
CANARY = "Canary-81xw-private"


@pytest.fixture
def start(server):
    """Starts `server` with the API and further keys."""

    def launch(keys=None, env=None):
        server.add_keys(keys or {})
        api = enable_admin(server)
        server.launch(env=env)
        api.wait_until_up()
        return api

    yield launch
    assert ADMIN_PASSWORD not in server.log
    assert CANARY not in server.log


@pytest.fixture
def api(start):
    return start()


@pytest.fixture
def keys(mysql):
    return source_keys(mysql, mysql.database)


@pytest.fixture
def copied(api, keys, mysql, target):
    """Deploys `example` with the output `copy`. Returns a function that lists the copy's ids."""
    api.deploy({**keys, **output_keys("copy", copy_keys(target))})
    api.catch_up("copy")
    return lambda: [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]


def insert(mysql, *numbers):
    for number in numbers:
        mysql.sql("INSERT INTO t VALUES (%s, 'a')", number)


def place(position):
    return f"{position.file}:{position.offset}"


def shown_place(position):
    return f"{position['file']}:{position['offset']}"


def probes():
    """A request for each operation, about things that do not exist."""
    for each in OPERATIONS:
        body = {} if "requestBody" in each.description else None
        yield each.method, re.sub(r"\{\w+\}", "1", each.template), body


def stored_text(server):
    """All that the server keeps on disk, but for the secrets folder."""
    files = (each for each in server.conf.parent.rglob("*") if each.parent.name != "secrets")
    return b"".join(each.read_bytes() for each in files if each.is_file()).decode("latin-1")


# The description.


@exercises("getDescription")
def test_the_served_description_is_valid_openapi(api):
    assert api.get("/openapi.json") == DESCRIPTION
    openapi_spec_validator.validate(DESCRIPTION)


def test_the_routes_are_the_described_operations():
    source = (ROOT / "server" / "api" / "routes.cc").read_text()
    routes = re.findall(r'"(GET|PUT|POST|PATCH|DELETE)",\s*"(/[^"]*)"', source)
    described = [(each.method, each.template) for each in OPERATIONS]

    def shapes(pairs):
        return sorted((method, re.sub(r"\{\w*\}", "{}", path)) for method, path in pairs)

    assert shapes(routes) == shapes(described)


def test_each_operation_succeeds_in_some_test():
    assert {each.id for each in OPERATIONS} == EXERCISED


def test_unknown_names_paths_and_methods(api):
    no_route = api.refusal("GET", "/nothing")
    assert no_route.status == 404
    for method, path, body in probes():
        reply = api.send(method, path, body)
        if path.startswith("/destinations/1") and reply.status != 400:
            assert reply.status == 404, (method, path, reply.body)
            assert "destination 1" in reply.body["error"], (method, path)
    assert api.refusal("DELETE", f"{EXAMPLE}/").text == no_route.text
    assert api.refusal("DELETE", "/destinations").status == 405
    assert api.refusal("GET", f"{EXAMPLE}/pause").status == 405
    assert api.get("/destinations") == {"destinations": []}


# Who gets in, and how much.


def test_it_is_off_without_the_admin_password(new_server, mysql):
    port = free_port()
    new_server({"canal.metrics.pull.port": port}).configure(mysql).start()
    for password in ("", ADMIN_PASSWORD):
        for request in probes():
            refusal = AdminApi(port, password).refusal(*request)
            assert refusal.status == 403
            assert "millrace.admin.passwordFile" in refusal.text
    assert json.loads(fetch(port, "/api/status")[1])["admin"] is False


def test_only_the_admin_login_gets_in(start, server):
    api = start({"canal.user": "app", "canal.passwd": password_hash("for-clients")})
    clients = {"Authorization": basic("app", "for-clients")}
    for login in (clients, {"Authorization": basic("admin", ADMIN_PASSWORD)}):
        assert json.loads(fetch(api.port, "/api/status", headers=login)[1])["admin"] is True
    for request in probes():
        assert api.refusal(*request, headers={"Authorization": None}).status == 401
    challenge = api.send("GET", "/server", headers={"Authorization": None})
    assert challenge.headers["WWW-Authenticate"].startswith("Basic ")

    for login in (("app", "for-clients"), ("admin", "for-clients"), ("app", ADMIN_PASSWORD)):
        headers = {"Authorization": basic(*login)}
        assert api.refusal("PUT", "/secrets/new", {"value": "x"}, headers).status == 401
    assert not (server.conf / "secrets" / "new").exists()
    with pytest.raises(RefusedError):
        server.connect().login("admin", ADMIN_PASSWORD)


def test_the_admin_password_changes_without_a_restart(api, server):
    (server.conf / "admin-password").write_text("another\n")
    assert AdminApi(api.port, "another").get("/destinations") == {"destinations": []}
    assert api.refusal("GET", "/destinations").status == 401


def test_requests_of_other_sites_are_refused(api):
    request = ("PUT", "/secrets/new", {"value": "x"})
    own = f"http://127.0.0.1:{api.port}"
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": f"http://127.0.0.1:{api.port + 1}"},
        {"Origin": f"{own}.other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert api.refusal(*request, headers).status == 403, headers
        reply = api.send("GET", "/destinations", headers=headers)
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (403, None)
    # These are what a form, or a script without a preflight, can send.
    for kind in ("text/plain", "application/x-www-form-urlencoded", "text/plain;application/json"):
        assert api.refusal(*request, {"Content-Type": kind}).status == 415, kind
    assert api.refusal("POST", f"{EXAMPLE}/pause").status == 415
    assert api.get("/server")["secrets"]["names"] == ["db"]

    console = {
        "Origin": own,
        "Sec-Fetch-Site": "same-origin",
        "Content-Type": "application/json; charset=utf-8",
    }
    assert api.send(*request, console).status == 201


def test_sizes_are_limited(api, keys):
    announced = {"Content-Length": str(2**20 + 1)}
    assert api.refusal("PUT", EXAMPLE, b"", announced).status == 413
    long_filter = ",".join(f"db\\.table{number}" for number in range(9000))
    definition = {**keys, FILTER: long_filter, "canal.instance.filter.black.regex": long_filter}
    refusal = api.refusal("PUT", EXAMPLE, {"properties": definition})
    assert (refusal.status, "128 KiB" in refusal.text) == (400, True), refusal
    deep = b'{"properties":' + b"[" * 400_000 + b"]" * 400_000 + b"}"
    assert api.refusal("PUT", EXAMPLE, deep).status == 400
    assert api.get("/destinations") == {"destinations": []}


def test_the_rate_of_changes_is_limited(api):
    def change():
        return api.send("POST", f"{EXAMPLE}/pause", {}).status

    statuses = []
    with ThreadPoolExecutor(4) as pool:
        while 429 not in statuses and len(statuses) < 10_000:
            statuses += pool.map(lambda _: change(), range(100))
    assert statuses.index(429) >= 200
    assert api.get("/destinations") == {"destinations": []}
    wait_until(lambda: change() == 404, "changes to be taken again")


def test_calls_at_once_are_limited(api, server, keys, mysql):
    api.deploy(keys)
    client = server.subscribe()
    insert(mysql, 1)
    path = f"{CLIENT}/passed?position={place(mysql.position())}&wait={PATIENCE:.0f}"
    with ThreadPoolExecutor(33) as pool:
        calls = [pool.submit(api.send, "GET", path) for _ in range(33)]
        wait_until(lambda: any(call.done() for call in calls), "a call to be refused")
        assert fetch(api.port, "/healthz")[0] == 200
        client.read_to_id(1)
    replies = [call.result() for call in calls]
    assert sorted(reply.status for reply in replies) == [200] * 32 + [429]
    assert all(reply.body["passed"] for reply in replies if reply.status == 200)


def test_each_change_is_logged_with_its_author(api, server, keys, target):
    def logged():
        return re.findall(r"^.*\binfo\b.*admin at 127\.0\.0\.1.*$", server.log, re.MULTILINE)

    api.deploy(keys)
    server.subscribe()
    api.catch_up(1001)
    changes = [
        ("PUT", "/secrets/other", {"value": CANARY}),
        ("PATCH", EXAMPLE, {"properties": {SIZE: 2048}, "comment": "a\nb"}),
        ("POST", f"{EXAMPLE}/revisions/1/restore", {}),
        ("PUT", COPY, {"properties": copy_keys(target)}),
        ("POST", f"{COPY}/pause", {}),
        ("POST", f"{COPY}/resume", {}),
        ("DELETE", COPY, None),
        ("POST", f"{CLIENT}/cursor", {"position": "now", "confirm": True}),
        ("DELETE", CLIENT, None),
        ("POST", f"{EXAMPLE}/pause", {}),
        ("POST", f"{EXAMPLE}/resume", {}),
        ("DELETE", EXAMPLE, None),
    ]
    api.get(EXAMPLE)
    api.post(f"{EXAMPLE}/check")
    api.delete(EXAMPLE, dry_run=True)
    api.post(f"{CLIENT}/cursor", position="now", dryRun=True)
    api.refusal("PATCH", EXAMPLE, {"properties": {SIZE: "many"}})
    assert len(logged()) == 1
    for count, (method, path, body) in enumerate(changes, 2):
        api.call(method, path, body)
        assert len(logged()) == count, (method, path)
        assert path.split("/")[2] in logged()[-1]


# Destinations.


@exercises("getServer", "putDestination", "getDestination", "listDestinations")
def test_a_created_destination_serves_and_outlasts_a_crash(api, server, keys, mysql):
    node = api.get("/server")
    assert (node["clustered"], node["node"]) == (False, server.address)
    reply = api.send("PUT", EXAMPLE, {"properties": {**keys, SIZE: 2048}, "baseRevision": 0})
    assert (reply.status, reply.body["revision"]) == (201, 1)
    shown = api.wait_for(EXAMPLE, state="serving", runningRevision=1)
    assert (shown["owner"], shown["source"], shown["paused"]) == ("api", mysql.address, False)
    assert shown["properties"] == {**keys, SIZE: "2048"}
    assert [each["name"] for each in api.get("/destinations")["destinations"]] == ["example"]

    client = server.subscribe()
    insert(mysql, 1)
    assert ids(client.read_to_id(1)) == [1]
    api.catch_up(1001)
    (consumer,) = api.get(EXAMPLE)["consumers"]
    assert (consumer["name"], consumer["output"], consumer["connected"]) == ("1001", None, True)
    assert consumer["peer"] == f"127.0.0.1:{client.socket.getsockname()[1]}"

    server.kill()
    insert(mysql, 2)
    server.launch().wait_for_start()
    assert ids(server.subscribe().read_to_id(2)) == [2]


@exercises("checkDestination", "listTables", "checkOutput")
def test_checks_save_nothing(api, server, keys, mysql, target):
    def failures(path, **body):
        answer = api.post(f"{path}/check", **body)
        found = [each["text"] for each in answer["findings"] if each["kind"] == "failure"]
        assert answer["findings"]
        assert answer["ok"] == (not found)
        return " ".join(found)

    write_secret(server, "wrong", CANARY)
    files = set(server.conf.parent.rglob("*"))
    assert not failures(EXAMPLE, properties=keys)
    assert "denied" in failures(EXAMPLE, properties={**keys, DB_PASSWORD: "${secret:wrong}"})
    away = {**keys, ADDRESS: f"127.0.0.1:{free_port()}"}
    assert away[ADDRESS] in failures(EXAMPLE, properties=away)
    assert api.refusal("POST", f"{EXAMPLE}/tables", {"properties": away}).status == 503

    mysql.sql("CREATE TABLE other (id INT PRIMARY KEY)")
    narrow = {**keys, FILTER: rf"{mysql.database}\.t"}
    tables = api.post(f"{EXAMPLE}/tables", properties=narrow)["tables"]
    assert {t["table"]: t["delivered"] for t in tables if t["database"] == mysql.database} == {
        "t": True,
        "other": False,
    }
    assert api.get("/destinations") == {"destinations": []}
    assert set(server.conf.parent.rglob("*")) == files

    api.deploy(keys)
    assert not failures(EXAMPLE)
    assert not failures(COPY, properties=copy_keys(target))
    wrong = {**copy_keys(target), "password": "${secret:wrong}"}
    assert "denied" in failures(COPY, properties=wrong)
    assert api.get(f"{EXAMPLE}/outputs") == {"outputs": []}
    assert not target.sql("SHOW DATABASES LIKE 'millrace_apply'")


def test_a_bad_key_is_named_and_changes_nothing(api, keys, target):
    good = {**keys, **output_keys("copy", copy_keys(target))}
    api.deploy(good)
    bad = [
        ("canal.instance.filter.regexp", "a"),
        ("canal.port", "1"),
        ("canal.zkServers", f"127.0.0.1:{free_port()}"),
        ("millrace.secrets.dir", "."),
        ("canal.file.data.dir", "."),
        ("canal.instance.tsdb.url", "jdbc:h2:./other/h2"),
        ("canal.instance.rds.instanceId", "a"),
        (ADDRESS, "127.0.0.1:port"),
        (SIZE, "many"),
        (SIZE, ["1"]),
        (FILTER, "shop\\.("),
        ("canal.instance.gtidon", "perhaps"),
        ("canal.instance.master.gtid", "nonsense"),
        ("canal.instance.master.sslMode", "SOMETIMES"),
        ("millrace.instance.timezone", "Nowhere/Town"),
        ("millrace.instance.mask", "shop.users:email=blur"),
        ("millrace.output.copy.type", "pigeon"),
        ("millrace.output.copy.url", f"kafka://{target.address}"),
        ("millrace.output.copy.filter", "("),
        ("millrace.output.copy.ddl", "some"),
        ("millrace.output.copy.map", "a.b.c.d=e"),
        ("millrace.output.copy.workers", "-1"),
        ("millrace.output.copy.clientId", "70000"),
        ("millrace.output.copy.onBadRow", "drop"),
        ("millrace.output.copy.topic", "changes"),
        ("millrace.output.copy.colour", "red"),
        ("millrace.output.1st.type", "mysql"),
    ]
    wrong = []
    for key, value in bad:
        requests = [
            ("PUT", "/destinations/new", {**good, key: value}),
            ("PATCH", EXAMPLE, {key: value}),
            ("POST", f"{EXAMPLE}/check", {**good, key: value}),
        ]
        if (short := key.removeprefix("millrace.output.copy.")) != key:
            requests.append(("PUT", COPY, {**copy_keys(target), short: value}))
        for method, path, properties in requests:
            reply = api.send(method, path, {"properties": properties})
            if (reply.status, reply.body.get("key")) != (400, key):
                wrong.append(f"{method} {path} with {key}={value}: {reply.status} {reply.body}")
    assert not wrong, "\n".join(wrong)
    (destination,) = api.get("/destinations")["destinations"]
    assert (destination["revision"], api.get(EXAMPLE)["properties"]) == (1, good)


def test_a_bad_request_is_named_and_changes_nothing(api, server, keys):
    api.deploy(keys)
    server.subscribe()
    api.catch_up(1001)
    before = api.get(f"{CLIENT}/cursor")
    change = {"properties": {SIZE: 2048}}
    wrong = []
    for method, path, body, key in [
        ("PATCH", EXAMPLE, b"{", None),
        ("PATCH", EXAMPLE, b"[]", None),
        ("PATCH", EXAMPLE, b'{"properties": {"a": "\xff"}}', None),
        ("PATCH", EXAMPLE, {}, "properties"),
        ("PATCH", EXAMPLE, {"properties": []}, "properties"),
        ("PATCH", EXAMPLE, {**change, "baserevision": 1}, "baserevision"),
        ("PATCH", EXAMPLE, {**change, "baseRevision": "1"}, "baseRevision"),
        ("PATCH", EXAMPLE, {**change, "baseRevision": -1}, "baseRevision"),
        ("PATCH", EXAMPLE, {**change, "baseRevision": 2**32 + 1}, "baseRevision"),
        ("PATCH", EXAMPLE, {**change, "comment": 1}, "comment"),
        ("PUT", EXAMPLE, {"properties": {**keys, ADDRESS: None}}, ADDRESS),
        ("PATCH", EXAMPLE, {**change, "comment": "x" * 1001}, "comment"),
        ("POST", f"{EXAMPLE}/pause", {"now": True}, "now"),
        ("DELETE", f"{EXAMPLE}?dryRun=perhaps", None, "dryRun"),
        ("DELETE", f"{EXAMPLE}?dryrun=true", None, "dryrun"),
        ("DELETE", EXAMPLE, {"dryRun": True}, "dryRun"),
        ("POST", f"{CLIENT}/cursor", {}, "position"),
        ("POST", f"{CLIENT}/cursor", {"position": "soon", "confirm": True}, "position"),
        ("POST", f"{CLIENT}/cursor", {"position": "now", "confirm": "false"}, "confirm"),
        ("POST", f"{CLIENT}/snapshot", {"tables": "("}, "tables"),
        ("POST", f"{CLIENT}/snapshot", {"tables": ".*", "rate": -1}, "rate"),
        ("GET", f"{CLIENT}/passed?position=soon", None, "position"),
        ("GET", f"{CLIENT}/passed?position=", None, "position"),
        ("GET", f"{CLIENT}/passed", None, "position"),
        ("POST", f"{CLIENT}/cursor", {"position": "", "confirm": True}, "position"),
        ("GET", f"{CLIENT}/passed?position=now&wait=301", None, "wait"),
        ("PUT", "/secrets/new", {"value": 1}, "value"),
    ]:
        reply = api.send(method, path, body)
        if (reply.status, reply.body.get("key")) != (400, key):
            wrong.append(f"{method} {path} with {body}: {reply.status} {reply.body}")
    for name in (".hidden", "..", "a%2Fb", "a%00b", "a%0Ab", "%FF", "x" * 256, "secrets"):
        reply = api.send("PUT", f"/destinations/{name}", {"properties": keys})
        if reply.status != 400:
            wrong.append(f"the name {name}: {reply.status} {reply.body}")
    assert not wrong, "\n".join(wrong)
    (destination,) = api.get("/destinations")["destinations"]
    assert (destination["revision"], destination["paused"]) == (1, False)
    assert api.get(f"{CLIENT}/cursor") == before


@exercises("patchDestination", "listRevisions", "restoreRevision")
def test_revisions_say_who_changed_what_and_can_be_restored(api, server, keys, mysql):
    mysql.sql("CREATE TABLE other (id INT PRIMARY KEY)")
    narrow = rf"{mysql.database}\.other"
    api.deploy({**keys, SIZE: "2048"})
    assert api.put(EXAMPLE, properties={**keys, SIZE: 2048})["revision"] == 1
    edit = {"properties": {FILTER: narrow, SIZE: None}, "baseRevision": 1, "comment": "only other"}
    assert api.patch(EXAMPLE, **edit)["revision"] == 2
    for method, path, body in [
        ("PATCH", EXAMPLE, {"properties": {SIZE: 4096}, "baseRevision": 1}),
        ("PUT", EXAMPLE, {"properties": keys, "baseRevision": 0}),
        ("PUT", "/destinations/new", {"properties": keys, "baseRevision": 1}),
        ("POST", f"{EXAMPLE}/revisions/1/restore", {"baseRevision": 3}),
    ]:
        assert api.refusal(method, path, body).status == 409, (method, path)
    assert api.refusal("POST", f"{EXAMPLE}/revisions/9/restore", {}).status == 404

    second, first = api.get(f"{EXAMPLE}/revisions")["revisions"]
    assert (first["revision"], first["properties"]) == (1, {**keys, SIZE: "2048"})
    assert (second["author"], second["comment"]) == ("admin at 127.0.0.1", "only other")
    assert second["changes"] == [
        {"key": FILTER, "before": keys[FILTER], "after": narrow},
        {"key": SIZE, "before": "2048", "after": None},
    ]
    api.wait_for(EXAMPLE, state="serving", runningRevision=2)
    mysql.sql("INSERT INTO t VALUES (1, 'a'); INSERT INTO other VALUES (2)")
    assert ids(server.subscribe().read_to_id(2)) == [2]

    assert api.post(f"{EXAMPLE}/revisions/1/restore", baseRevision=2)["revision"] == 3
    api.wait_for(EXAMPLE, state="serving", runningRevision=3, properties=first["properties"])
    insert(mysql, 3)
    assert ids(server.subscribe().read_to_id(3)) == [3]


def test_the_last_hundred_revisions_are_kept(api, keys):
    api.put(EXAMPLE, properties={**keys, "millrace.instance.paused": True})
    for number in range(2, 103):
        api.patch(EXAMPLE, properties={SIZE: 1024 + number})
    revisions = api.get(f"{EXAMPLE}/revisions")["revisions"]
    assert [each["revision"] for each in revisions] == list(range(102, 2, -1))
    assert {change["key"] for each in revisions for change in each["changes"]} == {SIZE}
    assert api.refusal("POST", f"{EXAMPLE}/revisions/2/restore", {}).status == 404


@exercises("pauseDestination", "resumeDestination")
def test_a_pause_outlasts_a_restart_and_loses_nothing(api, server, mysql, copied):
    server.subscribe()
    assert api.post(f"{EXAMPLE}/pause")["paused"] is True
    api.wait_for(EXAMPLE, state="paused", paused=True)
    insert(mysql, 1)
    server.stop()
    server.launch()
    api.wait_until_up()
    api.wait_for(EXAMPLE, state="paused", paused=True)
    client = server.subscribe()
    assert (client.get(timeout_ms=200).entries, copied()) == ([], [])

    assert api.post(f"{EXAMPLE}/resume")["paused"] is False
    api.wait_for(EXAMPLE, state="serving", paused=False)
    api.catch_up("copy")
    assert ids(client.read_to_id(1)) == copied() == [1]


def test_a_destination_that_is_created_paused_starts_at_its_resume(api, server, keys, mysql):
    api.put(EXAMPLE, properties={**keys, "millrace.instance.paused": True})
    shown = api.get(EXAMPLE)
    assert (shown["state"], shown["properties"]) == ("paused", keys)
    insert(mysql, 1)
    api.post(f"{EXAMPLE}/resume")
    api.wait_for(EXAMPLE, state="serving", revision=1)
    insert(mysql, 2)
    assert ids(server.subscribe().read_to_id(2)) == [2]


@exercises("removeDestination")
def test_a_removal_takes_all_state_along(api, server, keys, mysql):
    files = set(server.conf.rglob("*"))
    api.deploy(keys)
    api.deploy({**keys, SIZE: 2048})
    server.subscribe()
    insert(mysql, 1)
    plan = api.delete(EXAMPLE, dry_run=True)
    assert (plan["removed"], "1001" in " ".join(plan["losses"])) == (False, True), plan
    assert api.get(EXAMPLE)["state"] == "serving"

    assert api.delete(EXAMPLE)["removed"] is True
    assert api.refusal("GET", EXAMPLE).status == 404
    assert [each for each in set(server.conf.rglob("*")) - files if "example" in str(each)] == []
    with pytest.raises(RefusedError):
        server.subscribe()

    assert api.deploy(keys)["revision"] == 1
    insert(mysql, 2)
    assert ids(server.subscribe().read_to_id(2)) == [2]


def test_a_destination_of_the_files_can_be_run_but_not_edited(server, keys, mysql, target):
    output = output_keys("copy", {**copy_keys(target), "password": PASSWORD})
    api = enable_admin(server.configure(mysql, {FILTER: keys[FILTER], **output}))
    server.start()
    shown = api.get(EXAMPLE)
    assert (shown["owner"], shown["properties"][FILTER]) == ("files", keys[FILTER])
    answers = [shown, api.get(COPY), api.post(f"{EXAMPLE}/check")]
    assert PASSWORD not in json.dumps(answers)
    for method, path, body in [
        ("PUT", EXAMPLE, {"properties": keys}),
        ("PATCH", EXAMPLE, {"properties": {SIZE: 2048}}),
        ("POST", f"{EXAMPLE}/revisions/1/restore", {}),
        ("PUT", f"{EXAMPLE}/outputs/new", {"properties": copy_keys(target)}),
        ("DELETE", COPY, None),
        ("DELETE", EXAMPLE, None),
    ]:
        refusal = api.refusal(method, path, body)
        assert (refusal.status, "files" in refusal.text) == (409, True), (method, path, refusal)
    assert api.refusal("POST", f"{EXAMPLE}/switchover", {}).status == 409
    for path in (COPY, EXAMPLE):
        api.post(f"{path}/pause")
        api.wait_for(path, state="paused")
        api.post(f"{path}/resume")
    insert(mysql, 1)
    api.catch_up("copy")
    assert target.sql(f"SELECT id FROM {mysql.database}.t") == [(1,)]


# Outputs.


@exercises("putOutput", "getOutput", "listOutputs", "pauseOutput", "resumeOutput", "removeOutput")
def test_the_life_of_an_output_interrupts_no_client(api, server, keys, mysql, target):
    def on_target():
        return [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]

    api.deploy(keys)
    client = server.subscribe()
    insert(mysql, 1)
    open_batch = client.next_batch()
    reply = api.send("PUT", COPY, {"properties": copy_keys(target), "baseRevision": 1})
    assert (reply.status, reply.body["revision"]) == (201, 2)
    assert api.get(EXAMPLE)["properties"] == {**keys, **output_keys("copy", copy_keys(target))}
    api.catch_up("copy")
    assert on_target() == [1]
    (output,) = api.get(f"{EXAMPLE}/outputs")["outputs"]
    assert (output["name"], output["properties"]) == ("copy", copy_keys(target))
    assert output["output"] == {"type": "mysql", "paused": False, "leftover": False, "setAside": 0}

    assert api.post(f"{COPY}/pause")["paused"] is True
    api.wait_for(COPY, state="paused")
    insert(mysql, 2)
    changed = {**copy_keys(target), "workers": "2"}
    assert api.send("PUT", COPY, {"properties": changed}).status == 200
    assert api.refusal("PUT", COPY, {"properties": changed, "baseRevision": 1}).status == 409
    assert not api.passed("copy", wait=1)["passed"]
    assert (api.get(COPY)["state"], on_target()) == ("paused", [1])
    assert api.post(f"{COPY}/resume")["paused"] is False
    api.catch_up("copy")
    assert on_target() == [1, 2]

    assert api.refusal("DELETE", f"{EXAMPLE}/consumers/copy").status == 409
    plan = api.delete(COPY, dry_run=True)
    assert (plan["removed"], bool(plan["losses"])) == (False, True)
    assert api.get(COPY)["properties"] == changed
    assert api.delete(COPY)["removed"] is True
    assert api.refusal("GET", COPY).status == 404
    shown = api.get(EXAMPLE)
    assert (shown["properties"], [each["name"] for each in shown["consumers"]]) == (keys, ["1001"])

    client.ack(open_batch.id)
    assert ids(open_batch.entries + client.read_to_id(2)) == [1, 2]

    insert(mysql, 3)
    api.put(COPY, properties={**copy_keys(target), "allowExistingRows": True})
    api.catch_up("copy")
    assert on_target() == [1, 2, 3]


def test_an_output_whose_keys_vanish_keeps_its_cursor(api, keys, mysql, copied):
    api.deploy(keys)
    assert api.get(COPY)["output"]["leftover"] is True
    insert(mysql, 1)
    api.post(f"{EXAMPLE}/revisions/1/restore")
    api.catch_up("copy")
    assert (copied(), api.get(COPY)["output"]["leftover"]) == ([1], False)

    api.deploy(keys)
    assert api.delete(COPY)["removed"] is True
    assert api.get(f"{EXAMPLE}/outputs") == {"outputs": []}


@exercises("listStatements", "approveStatement", "skipStatement")
def test_held_ddl_is_approved_or_skipped(api, mysql, target, copied):
    def hold(statement):
        mysql.sql(statement)

        def find():
            listed = api.get(f"{COPY}/statements")["statements"]
            return [each for each in listed if each["held"] and each["statement"] == statement]

        (held,) = wait_until(find, "the statement to be held")
        api.wait_for(COPY, state="blocked", cause="held_ddl")
        return held

    insert(mysql, 1)
    held = hold("TRUNCATE TABLE t")
    assert api.get(EXAMPLE)["state"] == "serving"
    assert not api.passed("copy")["passed"]
    assert api.refusal("POST", f"{COPY}/statements/{'0' * 12}/approve", {}).status == 404
    assert api.post(f"{COPY}/statements/{held['id']}/skip")["statement"] == held["statement"]
    api.catch_up("copy")
    assert copied() == [1]

    held = hold("ALTER TABLE t DROP v")
    assert f"{mysql.database}.t.v" in held["reason"]
    api.post(f"{COPY}/statements/{held['id']}/approve")
    api.catch_up("copy")
    assert target.sql(f"SELECT * FROM {mysql.database}.t") == [(1,)]
    assert api.get(f"{COPY}/statements") == {"statements": []}


@exercises("listRows", "setRowAside", "discardRow", "retryRows")
def test_rows_are_set_aside_discarded_and_retried(api, mysql, target, copied):
    def set_aside(number):
        def find():
            row = api.get(f"{COPY}/rows")["blocking"]
            return row if row and row["key"] == f"id={number}" else None

        mysql.sql("INSERT INTO t VALUES (%s, 'too long')", number)
        return api.post(f"{COPY}/rows/{wait_until(find, 'a blocking row')['id']}/set-aside")["id"]

    def listed():
        return [row["id"] for row in api.get(f"{COPY}/rows")["setAside"]]

    target.sql(f"ALTER TABLE {mysql.database}.t ADD CHECK (LENGTH(v) < 4)")
    rows = [set_aside(1), set_aside(2)]
    insert(mysql, 3)
    end = mysql.position()
    api.wait_for(COPY, file=end.file, offset=end.offset)
    assert (copied(), listed()) == ([3], rows)
    assert not api.passed("copy")["passed"]

    assert api.delete(f"{COPY}/rows/{rows[0]}")["key"] == "id=1"
    target.sql(f"ALTER TABLE {mysql.database}.t DROP CHECK t_chk_1")
    assert api.post(f"{COPY}/retry")["rows"] == 1
    api.catch_up("copy")
    assert (copied(), listed()) == ([2, 3], [])


# Cursors and snapshots.


@exercises("getCursor", "moveCursor", "removeConsumer")
def test_a_move_says_first_what_it_replays_or_skips(api, server, either_mysql):
    mysql, path = either_mysql, f"{CLIENT}/cursor"
    api.deploy(source_keys(mysql, mysql.database))
    client = server.subscribe()
    insert(mysql, 1)
    middle = mysql.position()
    second = mysql.next_second()
    mysql.sql_at(second, "INSERT INTO t VALUES (2, 'a')")
    end = mysql.position()
    client.read_to_id(2)
    api.catch_up(1001)
    stored = api.get(path)
    assert (shown_place(stored["position"]), stored["previous"]) == (place(end), None)

    plan = api.post(path, position=place(middle), dryRun=True)
    assert (plan["moved"], plan["maySkip"]) == (False, False)
    assert (plan["from"], shown_place(plan["to"])) == (stored["position"], place(middle))
    assert plan["to"]["time"] <= plan["from"]["time"] == second
    assert (plan["replays"] != "nothing", plan["skips"]) == (True, "nothing")
    if mysql.gtids:
        assert (
            mysql.value("SELECT GTID_SUBTRACT(%s, %s)", end.gtids, middle.gtids) in plan["replays"]
        )
    assert api.get(path) == stored

    assert api.post(path, position=place(middle))["moved"] is True
    server.wait_for_log("client 1001 was given another cursor")
    assert api.get(path)["previous"] == stored["position"]
    assert ids(server.subscribe().read_to_id(2, ack=False)) == [2]

    plan = api.post(path, position="previous", dryRun=True, confirm=True)
    assert (plan["moved"], plan["maySkip"]) == (False, True)
    assert (plan["replays"], plan["skips"] != "nothing") == ("nothing", True)
    assert api.refusal("POST", path, {"position": "previous"}).status == 409
    assert shown_place(api.get(path)["position"]) == place(middle)
    assert api.post(path, position="previous", confirm=True)["moved"] is True
    assert shown_place(api.get(path)["position"]) == place(end)

    assert api.delete(CLIENT, dry_run=True)["removed"] is False
    assert api.get(path)["position"]
    assert api.delete(CLIENT)["removed"] is True
    assert api.get(EXAMPLE)["consumers"] == []
    assert api.refusal("DELETE", CLIENT).status == 404


@exercises("hasPassed")
def test_passed_goes_by_what_is_acknowledged(api, server, either_mysql):
    mysql, path = either_mysql, f"{CLIENT}/passed"
    api.deploy(source_keys(mysql, mysql.database))
    client = server.subscribe()
    insert(mysql, 1)
    first = mysql.position()
    client.read_to_id(1)
    between = datetime.fromtimestamp(mysql.next_second(), UTC).isoformat(" ")
    insert(mysql, 2)
    second = mysql.position()
    client.read_to_id(2, ack=False)

    for spell in [place] + ([lambda position: position.gtids] if mysql.gtids else []):
        assert api.get(path, position=spell(first), wait=int(PATIENCE))["passed"]
        answer = api.get(path, position=spell(second))
        assert (answer["passed"], shown_place(answer["cursor"])) == (False, place(first))
        assert answer["reason"]
    assert api.get(path, position=between)["passed"]
    answer = api.get(path, position="now", wait=1)
    assert (answer["passed"], shown_place(answer["position"])) == (False, place(second))
    assert answer["position"]["gtids"] == (second.gtids or None)

    # Neither filtered changes nor a new binlog file keep a consumer from passing the present.
    mysql.sql(f"CREATE DATABASE beside_{mysql.database}")
    mysql.rotate_binlog()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.catch_up, 1001)
        client.rollback()
        client.read_to_id(2)
        waiting.result()
    assert api.refusal("GET", f"{EXAMPLE}/consumers/nobody/passed?position=now").status == 404


def test_a_wait_does_not_hold_up_a_stop(api, server, keys, mysql):
    api.deploy(keys)
    server.subscribe()
    insert(mysql, 1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(api.send, "GET", f"{CLIENT}/passed?position=now&wait=300")
        assert not api.passed(1001, wait=1)["passed"]
        server.stop()
        with contextlib.suppress(ConnectionError):
            assert not waiting.result().body.get("passed")


@exercises("startSnapshot", "getSnapshot", "pauseSnapshot", "resumeSnapshot", "cancelSnapshot")
def test_snapshots_are_started_paused_resumed_and_cancelled(api, server, keys, mysql):
    def wait_for(state):
        wait_until(lambda: api.get(path)["snapshot"]["state"] == state, f"the state {state}")

    path = f"{CLIENT}/snapshot"
    insert(mysql, 1, 2, 3)
    api.deploy(keys)
    client = server.subscribe()
    api.catch_up(1001)
    assert api.get(path) == {"snapshot": None}
    assert api.refusal("POST", f"{path}/pause", {}).status == 409

    assert api.post(path, tables=keys[FILTER], where="id > 1", rate=1000)["tables"] == 1
    assert api.refusal("POST", path, {"tables": keys[FILTER]}).status == 409
    assert api.post(f"{path}/pause")["snapshot"]["state"] == "paused"
    answer = api.passed(1001)
    assert (answer["passed"], "snapshot" in answer["reason"]) == (False, True)
    api.post(f"{path}/resume", rate=0)
    assert ids(client.read_to_id(3)) == [2, 3]
    wait_for("done")
    assert api.get(path)["snapshot"]["rows"] == 2

    api.post(path, tables=keys[FILTER])
    api.post(f"{path}/cancel")
    wait_for("cancelled")


# Secrets.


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


def test_a_definition_takes_no_secret_file_or_variable_but_by_reference(start, server, keys):
    outside = server.conf / "private"
    outside.write_text(CANARY)
    api = start({"private.value": CANARY}, env={"PRIVATE": CANARY})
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


def test_a_secret_leads_to_no_other_file_or_variable(start, server, keys, target):
    outside = server.conf / "private"
    outside.write_text(CANARY)
    api = start(env={"PRIVATE": CANARY})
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
    start, server, mysql, protocol, address_key, address, password_key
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
    api = start(shared)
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
