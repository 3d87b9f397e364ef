"""A client of the admin API, which holds each exchange to the OpenAPI description."""

import base64
import functools
import http.client
import json
import re
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any, ParamSpec

from jsonschema import Draft202012Validator

from harness.applier import ACCOUNT, PRIVILEGES
from harness.mysql import PASSWORD, USER, MySql
from harness.paths import ROOT
from harness.process import PATIENCE, free_port, wait_until
from harness.server import DESTINATION, Properties, Server

P = ParamSpec("P")
Headers = Mapping[str, str | None]

ADMIN_PASSWORD = "Adm-4q9z-secret"
DESCRIPTION = json.loads((ROOT / "server" / "api" / "openapi.json").read_text("utf-8"))
PREFIX = DESCRIPTION["servers"][0]["url"]


def _resolve(part: Any) -> Any:
    if "$ref" not in part:
        return part
    return functools.reduce(dict.__getitem__, part["$ref"].split("/")[1:], DESCRIPTION)


def _validate(value: Any, schema: Mapping[str, Any], what: str) -> None:
    validator = Draft202012Validator({**schema, "components": DESCRIPTION["components"]})
    if faults := [f"{each.json_path}: {each.message}" for each in validator.iter_errors(value)]:
        raise AssertionError(f"{what} differs from openapi.json: {faults}\nin {value!s:.2000}")


def _json_schema(body: Any) -> Any:
    return _resolve(body)["content"]["application/json"]["schema"]


@dataclass(frozen=True)
class Operation:
    method: str
    template: str
    description: Any

    @property
    def id(self) -> str:
        return str(self.description["operationId"])

    def matches(self, method: str, path: str) -> bool:
        pattern = re.sub(r"\{\w+\}", "[^/]+", self.template)
        return method == self.method and bool(re.fullmatch(pattern, path.partition("?")[0]))

    def validate_request(self, path: str, body: Any) -> None:
        parameters = [_resolve(each) for each in self.description.get("parameters", [])]
        schemas = {each["name"]: each["schema"] for each in parameters}
        query = dict(urllib.parse.parse_qsl(path.partition("?")[2]))
        if missing := {each["name"] for each in parameters if each.get("required")} - query.keys():
            raise AssertionError(f"{self.id} needs the parameters {missing}")
        for name, text in query.items():
            if name not in schemas:
                raise AssertionError(f"{self.id} has no parameter {name}")
            value = text if schemas[name]["type"] == "string" else json.loads(text)
            _validate(value, schemas[name], f"the parameter {name} of {self.id}")
        declared = self.description.get("requestBody")
        schema = _json_schema(declared) if declared else {"type": "null"}
        _validate(body, schema, f"the request of {self.id}")

    def validate_response(self, status: int, body: Any) -> None:
        if status == 500:
            raise AssertionError(f"{self.id} has failed unexpectedly: {body}")
        if not (declared := self.description["responses"].get(str(status))):
            raise AssertionError(f"{self.id} does not declare the status {status}: {body}")
        _validate(body, _json_schema(declared), f"the response {status} of {self.id}")


OPERATIONS = [
    Operation(method.upper(), template, description)
    for template, item in DESCRIPTION["paths"].items()
    for method, description in item.items()
    if method != "parameters"
]

# The ids of the operations that the imported tests have promised with `exercises`.
EXERCISED: set[str] = set()
_succeeded: set[str] = set()


def exercises(*ids: str) -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Makes a test fail unless each of these operations has succeeded in it."""
    EXERCISED.update(ids)

    def decorate(test: Callable[P, None]) -> Callable[P, None]:
        @functools.wraps(test)
        def run(*arguments: P.args, **options: P.kwargs) -> None:
            _succeeded.clear()
            test(*arguments, **options)
            if missing := set(ids) - _succeeded:
                raise AssertionError(f"these operations never succeeded: {sorted(missing)}")

        return run

    return decorate


def basic(user: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@dataclass
class Reply:
    status: int
    body: Any
    headers: Message


class ApiError(Exception):
    """The API has answered with an error. `key` is what it names as the fault, if anything."""

    def __init__(self, reply: Reply) -> None:
        self.status = reply.status
        self.text: str = reply.body["error"]
        self.key: str | None = reply.body.get("key")
        super().__init__(f"{self.status}: {self.text}")


class AdminApi:
    """Paths are below /api/v1, with their query. Any thread may call it.

    An exchange that differs from the description raises AssertionError.
    """

    def __init__(self, port: int, password: str = ADMIN_PASSWORD) -> None:
        self.port = port
        self.password = password

    def send(
        self, method: str, path: str, body: Any = None, headers: Headers | None = None
    ) -> Reply:
        """Sends anything, and takes any status. Bytes go as they are; None drops a header."""
        all_headers: dict[str, str | None] = {"Authorization": basic("admin", self.password)}
        if body is not None:
            all_headers["Content-Type"] = "application/json"
        all_headers.update(headers or {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=2 * PATIENCE)
        try:
            sent = {name: value for name, value in all_headers.items() if value is not None}
            connection.request(method, PREFIX + path, data, sent)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        if (kind := response.headers.get_content_type()) != "application/json":
            raise AssertionError(f"{method} {path} gave {response.status} as {kind}: {content!r}")
        reply = Reply(response.status, json.loads(content), response.headers)
        if operation := next((each for each in OPERATIONS if each.matches(method, path)), None):
            operation.validate_response(reply.status, reply.body)
            if reply.status < 300:
                if not isinstance(body, bytes):
                    operation.validate_request(path, body)
                _succeeded.add(operation.id)
        elif reply.status < 400:
            raise AssertionError(f"{method} {path} is served, but not described")
        else:
            _validate(reply.body, DESCRIPTION["components"]["schemas"]["Error"], "the error")
        return reply

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Returns the response's body, or raises ApiError."""
        reply = self.send(method, path, body)
        if reply.status >= 300:
            raise ApiError(reply)
        return reply.body

    def refusal(
        self, method: str, path: str, body: Any = None, headers: Headers | None = None
    ) -> ApiError:
        """Sends a request that must fail."""
        reply = self.send(method, path, body, headers)
        if reply.status < 400:
            raise AssertionError(f"{method} {path} took {body!s:.500}: {reply.body}")
        return ApiError(reply)

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", f"{path}?{urllib.parse.urlencode(query)}" if query else path)

    def post(self, path: str, /, **members: object) -> Any:
        return self.call("POST", path, members)

    def put(self, path: str, /, **members: object) -> Any:
        return self.call("PUT", path, members)

    def patch(self, path: str, /, **members: object) -> Any:
        return self.call("PATCH", path, members)

    def delete(self, path: str, *, dry_run: bool = False) -> Any:
        return self.call("DELETE", f"{path}?dryRun=true" if dry_run else path)

    def wait_until_up(self) -> None:
        def answers() -> bool:
            try:
                return self.send("GET", "/server").status == 200  # That needs ZooKeeper too.
            except OSError:
                return False

        wait_until(answers, "the admin API")

    def wait_for(self, path: str, /, **members: object) -> Any:
        """Waits until a GET succeeds and has these members. Returns its body."""
        seen: list[Any] = [None]

        def fits() -> bool:
            reply = self.send("GET", path)
            seen[0] = reply.body
            return reply.status == 200 and members.items() <= reply.body.items()

        try:
            wait_until(fits, f"{path} to have {members}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}; it is {seen[0]}") from None
        return seen[0]

    def deploy(self, properties: Properties, name: str = DESTINATION) -> Any:
        """Stores a whole definition, and waits until it is served. Returns the destination."""
        path = f"/destinations/{name}"
        revision = self.put(path, properties=dict(properties))["revision"]
        return self.wait_for(path, state="serving", runningRevision=revision)

    def passed(self, consumer: str | int, name: str = DESTINATION, **query: object) -> Any:
        """Asks whether the consumer has passed a position, by default the source's present."""
        path = f"/destinations/{name}/consumers/{consumer}/passed"
        return self.get(path, **{"position": "now", **query})

    def catch_up(self, consumer: str | int, name: str = DESTINATION) -> None:
        """Waits until the consumer's stored cursor has passed the source's present."""
        if not (answer := self.passed(consumer, name, wait=int(PATIENCE)))["passed"]:
            raise TimeoutError(f"{consumer} has not caught up: {answer}")


def write_secret(server: Server, name: str, value: str) -> None:
    """Puts the file in the server's secrets folder, in one step."""
    draft = server.conf / "secret.draft"
    draft.write_text(value, "utf-8")
    (server.conf / "secrets").mkdir(exist_ok=True)
    draft.rename(server.conf / "secrets" / name)


def enable_admin(server: Server, secrets: Mapping[str, str] | None = None) -> AdminApi:
    """Gives a server the admin password, an HTTP port and secrets. Call it before the start.

    The server needs no destination. By default the one secret is `db`, which holds the password of
    the harness's MySQL accounts.
    """
    password_file = server.conf / "admin-password"
    password_file.write_text(f"{ADMIN_PASSWORD}\n")
    for name, value in ({"db": PASSWORD} if secrets is None else secrets).items():
        write_secret(server, name, value)
    port = free_port()
    keys = {"millrace.admin.passwordFile": password_file, "canal.metrics.pull.port": port}
    server.add_keys(keys)
    return AdminApi(port)


def source_keys(mysql: MySql, database: str = "") -> dict[str, str]:
    """The definition of a destination that reads one database, or all."""
    return {
        "canal.instance.master.address": mysql.address,
        "canal.instance.dbUsername": USER,
        "canal.instance.dbPassword": "${secret:db}",
        **({"canal.instance.filter.regex": rf"{database}\..*"} if database else {}),
    }


def copy_keys(target: MySql) -> dict[str, str]:
    """The short keys of a mysql output. It also gives the target the account."""
    if not target.sql("SELECT 1 FROM mysql.user WHERE user = %s", ACCOUNT):
        target.create_account(ACCOUNT, privileges=PRIVILEGES)
    url = f"mysql://{ACCOUNT}@{target.address}"
    return {"type": "mysql", "url": url, "password": "${secret:db}"}


def output_keys(name: str, keys: Properties) -> dict[str, object]:
    """An output's short keys, as they are in a destination's definition."""
    return {f"millrace.output.{name}.{key}": value for key, value in keys.items()}
