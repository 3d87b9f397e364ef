"""A server whose threads can run out, as under a container's pids limit. It needs root."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from harness.paths import MILLRACE
from harness.process import Process, free_port, run
from harness.server import Properties, Server, environment


class ThreadLimitedServer(Server):
    """The limit does not bind root, and counts all of a user's threads, so it has its own id."""

    def __init__(self, properties: Properties | None = None) -> None:
        super().__init__(properties)
        user = 1_000_000 + free_port()
        self._as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        self._first_limit = ""

    def launch(self, *arguments: str, env: Mapping[str, str] | None = None) -> Self:
        files = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override", "--pdeathsig=KILL"]
        serve: list[str | Path] = [MILLRACE, "serve", "--conf", self.conf, *arguments]
        self._runs.append(Process([*self._as_user, *files, *serve], environment(env)))
        self.port = int(self.wait_for_log(r"(?:listening on|client port, as) \S+:(\d+)")[1])
        self._first_limit = self._prlimit("--nproc", "--output=SOFT", "--noheadings").strip()
        return self

    def limit_threads(self, spare: int = 0) -> None:
        """Lets it start `spare` more threads than it has. With 0, ending one frees none."""
        count = len(os.listdir(f"/proc/{self.process.pid}/task"))
        self._prlimit(f"--nproc={count + spare if spare else 1}:")

    def lift(self) -> None:
        self._prlimit(f"--nproc={self._first_limit}:")

    def _prlimit(self, *options: str) -> str:
        return run([*self._as_user, "prlimit", f"--pid={self.process.pid}", *options]).stdout
