"""A server's HTTP port, and a real Prometheus that scrapes it."""

import http.client
import json
import re
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.mysql import existing
from harness.paths import CACHE
from harness.process import PATIENCE, Process, free_port, run, scratch_folder, wait_until

_PROGRAMS = CACHE / "prometheus" / "usr" / "bin"


def fetch(
    port: int, path: str, method: str = "GET", headers: Mapping[str, str] | None = None
) -> tuple[int, str]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    try:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def promtool(*arguments: str | Path, stdin: str = "") -> None:
    """Raises unless it succeeds."""
    run([existing(_PROGRAMS / "promtool"), *arguments], stdin=stdin)


class Scrape:
    """What /metrics gave at one moment."""

    def __init__(self, port: int) -> None:
        self.text = fetch(port, "/metrics")[1]
        self.samples = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", self.text, re.M)
        ]

    def by(self, name: str, label: str, **wanted: str) -> dict[str, float]:
        """The values of the series that have the wanted labels, by a further one."""
        return {
            labels[label]: value
            for each, labels, value in self.samples
            if each == name and wanted.items() <= labels.items()
        }

    def value(self, name: str, **wanted: str) -> float | None:
        """Of the usual destination."""
        return self.by(name, "destination", **wanted).get("example")


def scrape_until(port: int, condition: Callable[[Scrape], object]) -> Scrape:
    try:
        return wait_until(lambda: seen if condition(seen := Scrape(port)) else None, "a scrape")
    except TimeoutError as error:
        raise TimeoutError(f"{error}; it is\n{Scrape(port).text}") from None


class Prometheus:
    """Scrapes the ports and evaluates the rules, five times a second."""

    def __init__(self, ports: Iterable[int], rules: Path) -> None:
        folder = scratch_folder("prometheus")
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        settings = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "millrace", "static_configs": targets}],
        }
        (folder / "settings.yaml").write_text(json.dumps(settings))
        self.port = free_port()
        self.process = Process(
            [
                existing(_PROGRAMS / "prometheus"),
                f"--config.file={folder}/settings.yaml",
                f"--storage.tsdb.path={folder}/data",
                f"--web.listen-address=127.0.0.1:{self.port}",
            ]
        )
        self.process.wait_for(lambda: "Server is ready" in self.process.log, "it was ready")

    def close(self) -> None:
        self.process.kill()

    def ask(self, path: str, **arguments: str) -> Any:
        status, body = fetch(self.port, f"/api/v1/{path}?{urllib.parse.urlencode(arguments)}")
        if status != 200:
            raise ValueError(f"{path} {arguments}: {body}")
        return json.loads(body)["data"]

    def wait_for(self, query: str) -> Any:
        """Returns the first result that is not empty."""
        return wait_until(lambda: self.ask("query", query=query)["result"], query)
