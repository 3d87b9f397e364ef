"""The admin API: its OpenAPI description, who gets in, and destinations."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import openapi_spec_validator
import pytest

# These are imported for the operations that their tests exercise.
import test_admin_cluster  # noqa: F401
import test_admin_consumers  # noqa: F401
import test_admin_secrets  # noqa: F401
from admin_node import (
    ADDRESS,
    CANARY,
    CLIENT,
    COPY,
    DB_PASSWORD,
    EXAMPLE,
    FILTER,
    SIZE,
    insert,
    place,
)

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
    write_secret,
)
from harness.client import RefusedError, ids, password_hash
from harness.mysql import PASSWORD
from harness.paths import ROOT
from harness.process import PATIENCE, free_port, wait_until
from harness.prometheus import fetch


def probes():
    """A request for each operation, about things that do not exist."""
    for each in OPERATIONS:
        body = {} if "requestBody" in each.description else None
        yield each.method, re.sub(r"\{\w+\}", "1", each.template), body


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


def test_only_the_admin_login_gets_in(start_api, server):
    api = start_api({"canal.user": "app", "canal.passwd": password_hash("for-clients")})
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
