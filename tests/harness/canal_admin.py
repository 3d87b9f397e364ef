"""A stand-in for canal-admin 1.1.8 on loopback, with the requests that read its configurations.

As in the real one, a refusal has the HTTP status 200, a list lacks the texts and the stored status,
and an instance that was never started has no status.
"""

import json
import re
import secrets
import ssl
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, Self

CANAL_ADMIN_PASSWORD = 'Ca-7x"é-secret'


class _RefusedError(Exception):
    """The arguments are the code and the message."""


class CanalAdmin:
    """A group is a cluster, or a server that is in none: `cluster:ID` or `server:ID`."""

    def __init__(self, key_store: Path | None = None) -> None:
        self._groups: dict[str, tuple[str, str | None]] = {}
        self._instances: list[dict[str, Any]] = []
        self._token = secrets.token_hex()
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                respond(self)

            def do_POST(self) -> None:
                respond(self)

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        if key_store:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(key_store)
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if key_store else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_group(self, kind: str, name: str, text: str | None) -> str:
        group = f"{kind}:{1 + sum(each.startswith(kind) for each in self._groups)}"
        self._groups[group] = (name, text)
        return group

    def add_instance(
        self, group: str, name: str, text: str, status: str | None = "1"
    ) -> dict[str, Any]:
        """Returns its row, which a test may change."""
        row = {"name": name, "content": text, "status": status, "clusterServerId": group}
        self._instances.append({"id": len(self._instances) + 1, "runningStatus": "0", **row})
        return self._instances[-1]

    def _respond(self, request: BaseHTTPRequestHandler) -> None:
        try:
            answer = {"code": 20000, "message": None, "data": self._data(request)}
        except _RefusedError as refusal:
            answer = {"code": refusal.args[0], "message": refusal.args[1], "data": None}
        except LookupError:
            request.send_error(404)
            return
        body = json.dumps(answer, ensure_ascii=False).encode()
        request.send_response(200)
        request.send_header("Content-Type", "application/json;charset=UTF-8")
        request.send_header("Content-Length", str(len(body)))
        request.end_headers()
        request.wfile.write(body)

    def _data(self, request: BaseHTTPRequestHandler) -> Any:
        path, _, query = request.path.partition("?")
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        if not path.startswith("/api/v1/"):
            raise LookupError(path)
        call = f"{request.command} {path.removeprefix('/api/v1')}"
        if call == "POST /user/login":
            if request.headers.get_content_type() != "application/json":
                raise _RefusedError(50000, "not JSON")
            if json.loads(body) != {"username": "admin", "password": CANAL_ADMIN_PASSWORD}:
                raise _RefusedError(50000, "wrong login")
            return {"token": self._token}
        if request.headers["X-Token"] != self._token:
            raise _RefusedError(50014, "no session")
        if call == "GET /canal/clustersAndServers":
            options = [{"label": name, "value": key} for key, (name, _) in self._groups.items()]
            return [
                {"label": kind, "options": [each for each in options if kind in each["value"]]}
                for kind in ("cluster", "server")
            ]
        if found := re.fullmatch(r"GET /canal/config/(\d+)/(\d+)", call):
            group = f"cluster:{found[1]}" if int(found[1]) else f"server:{found[2]}"
            return {"name": "canal.properties", "content": self._groups[group][1]}
        if found := re.fullmatch(r"GET /canal/instance/(\d+)", call):
            return self._instances[int(found[1]) - 1]
        if call == "GET /canal/instances":
            return self._page(dict(urllib.parse.parse_qsl(query)))
        raise LookupError(call)

    def _page(self, query: dict[str, str]) -> Any:
        page, size = int(query.get("page", 1)), int(query.get("size", 20))
        rows = [
            {**row, "content": None, "status": None, "clusterServerId": None}
            for row in self._instances
            if query.get("clusterServerId") in (None, row["clusterServerId"])
        ]
        return {"count": len(rows), "items": rows[(page - 1) * size : page * size]}
