"""A Millrace server with its conf folder."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from harness.client import Client, Entry, RefusedError
from harness.mysql import PASSWORD, USER, MySql, Position
from harness.paths import MILLRACE
from harness.process import Process, run, scratch_folder

Properties = Mapping[str, object]

DESTINATION = "example"
SANITIZER_OPTIONS = ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")


def millrace(
    *arguments: str | Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, whatever its exit code."""
    return run([MILLRACE, *arguments], env=environment(env), check=False)


def environment(additions: Mapping[str, str] | None = None) -> dict[str, str]:
    """Leaves out this process's variables, since any of them could be a setting."""
    kept = {name: os.environ[name] for name in ("PATH", *SANITIZER_OPTIONS) if name in os.environ}
    return {**kept, "TZ": "UTC", **(additions or {})}


def write_properties(path: Path, properties: Properties) -> None:
    """Replaces the file in one step, so that the auto scan never sees half of it."""
    lines = (f"{key}={value}\n".replace("\\", "\\\\") for key, value in properties.items())
    draft = path.with_suffix(".draft")
    draft.write_text("".join(lines), "utf-8")
    draft.rename(path)


class Server:
    """Listens on a free loopback port, which differs at each start."""

    def __init__(self, properties: Properties | None = None) -> None:
        self.conf = scratch_folder("server") / "conf"
        self.conf.mkdir()
        self.port = 0
        self._properties = dict(properties or {})
        self._destinations: list[str] = []
        self._runs: list[Process] = []
        self._clients: list[Client] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for client in self._clients:
            client.close()
        for process in self._runs:
            process.kill()

    def configure(
        self, mysql: MySql, properties: Properties | None = None, name: str = DESTINATION
    ) -> Self:
        """Adds or changes a destination.

        Keys that start with neither `canal.` nor `millrace.` get the prefix `canal.instance.`.
        """
        values = {
            "master.address": mysql.address,
            "dbUsername": USER,
            "dbPassword": PASSWORD,
            **(properties or {}),
        }
        (self.conf / name).mkdir(exist_ok=True)
        write_properties(
            self.conf / name / "instance.properties",
            {
                key if key.startswith(("canal.", "millrace.")) else f"canal.instance.{key}": value
                for key, value in values.items()
                if value is not None
            },
        )
        if name not in self._destinations:
            self._destinations.append(name)
        return self.add_keys({})

    def add_keys(self, keys: Properties) -> Self:
        """Writes canal.properties, with these further keys. It needs no destination."""
        self._properties.update(keys)
        listed = {"canal.destinations": ",".join(self._destinations)} if self._destinations else {}
        write_properties(
            self.conf / "canal.properties",
            {
                "canal.ip": "127.0.0.1",
                "canal.port": 0,
                "canal.metrics.pull.port": 0,
                **listed,
                "canal.file.flush.period": 50,
                **self._properties,
            },
        )
        return self

    @property
    def address(self) -> str:
        """As a cluster knows it."""
        return f"127.0.0.1:{self.port}"

    @property
    def process(self) -> Process:
        return self._runs[-1]

    @property
    def log(self) -> str:
        """Of all runs."""
        return "".join(process.log for process in self._runs)

    def launch(self, *arguments: str, env: Mapping[str, str] | None = None) -> Self:
        """Starts the process and waits only until it listens."""
        command: list[str | Path] = [MILLRACE, "serve", "--conf", self.conf, *arguments]
        self._runs.append(Process(command, environment(env)))
        self.port = int(self.wait_for_log(r"(?:listening on|client port, as) [^\s\"]+:(\d+)")[1])
        return self

    def start(self, *arguments: str, env: Mapping[str, str] | None = None) -> Self:
        """Also waits until each configured destination knows where it starts."""
        self.launch(*arguments, env=env)
        for name in self._destinations:
            self.wait_for_start(name)
        return self

    def wait_for_start(self, name: str = DESTINATION) -> None:
        self.wait_for_log(rf"\[{re.escape(name)}\] started; ")

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        """Searches the log of the latest run."""
        return self.process.wait_for(
            lambda: re.search(pattern, self.process.log), f"the log showed {pattern!r}"
        )

    def stop(self) -> None:
        if (code := self.process.stop()) != 0:
            raise ChildProcessError(f"millrace exited with {code} on SIGTERM")

    def kill(self) -> None:
        self.process.kill()

    def crashes(self) -> list[str]:
        """The signals, other than SIGKILL, that have ended a run."""
        codes = (process.wait() for process in self._runs if not process.running)
        return [
            signal.Signals(-code).name for code in codes if code < 0 and code != -signal.SIGKILL
        ]

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs an operator's command on this conf folder."""
        return millrace(*arguments, "--conf", self.conf)

    def succeed(self, *arguments: str | Path) -> str:
        """The same for one that must succeed. Returns its output."""
        result = self.command(*arguments)
        if result.returncode != 0:
            raise ChildProcessError(f"{arguments} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    def connect(self, name: str = DESTINATION, client_id: int = 1001) -> Client:
        """Returns a client that has not logged in."""
        self._clients.append(Client(self.port, name, client_id))
        return self._clients[-1]

    def subscribe(
        self, table_filter: str = "", name: str = DESTINATION, client_id: int = 1001
    ) -> Client:
        """Logs in, subscribes and rolls back, as Canal's clients do."""
        client = self.connect(name, client_id)
        client.login()
        client.subscribe(table_filter)
        client.rollback()
        return client

    def read_to_refusal(self, name: str = DESTINATION) -> tuple[list[Entry], str]:
        """Reads until the subscription or a get is refused. Returns the entries and the reason."""
        try:
            client = self.subscribe(name=name)
        except RefusedError as refusal:
            return [], str(refusal)
        return client.read_to_refusal()

    def wait_for_cursor(self, position: Position, name: str = DESTINATION) -> None:
        """Waits until client 1001's stored cursor is there."""

        def is_there() -> bool:
            cursor = self.cursor(name)
            return (cursor.get("journalName"), cursor.get("position")) == position[:2]

        self.process.wait_for(is_there, f"the stored cursor reached {position}")

    def meta_file(self, name: str = DESTINATION) -> Path:
        return self.conf / name / "meta.dat"

    def cursor(self, name: str = DESTINATION, client_id: int = 1001) -> dict[str, Any]:
        """Canal's fields of the stored position; empty if there is none."""
        for client in json.loads(self.meta_file(name).read_text("utf-8"))["clientDatas"]:
            if client["clientIdentity"]["clientId"] == client_id:
                return dict(client["cursor"]["postion"])
        return {}
