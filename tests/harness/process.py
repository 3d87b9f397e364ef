"""Child processes, folders and ports, none of which outlives this process, however it ends."""

import atexit
import contextlib
import functools
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Command = Sequence[str | Path]

# Only a failing test waits this long.
PATIENCE = 60.0

# The kernel sends the death signal when the parent *thread* ends, so one lasting thread forks.
_forking_thread = ThreadPoolExecutor(max_workers=1)
_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result


@functools.cache
def _scratch_root() -> Path:
    root = tempfile.mkdtemp(prefix="millrace-")
    # The janitor's input ends when this process does. The second try is for files that a dying
    # server wrote during the first.
    janitor = subprocess.Popen(
        ["sh", "-c", 'cat; rm -rf "$0" || { sleep 1; rm -rf "$0"; }', root],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    atexit.register(janitor.communicate)
    return Path(root)


def scratch_folder(name: str) -> Path:
    """Makes an empty private folder."""
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=_scratch_root()))


def free_port() -> int:
    """A port that stays ours while no server listens on it, until this process ends.

    It is below the kernel's own range, so no outgoing link takes it. Its UDP twin is held as the
    claim, so neither a later call nor another suite picks it.
    """
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        with contextlib.ExitStack() as stack, socket.socket() as probe:
            claim = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            try:
                claim.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            atexit.register(stack.pop_all().close)
        return port


def run(
    command: Command,
    *,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    check: bool = True,
    timeout: float = PATIENCE,
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end."""
    result = subprocess.run(
        [*_DIE_WITH_PARENT, *command],
        input=stdin,
        env=env,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        timeout=timeout,
    )
    if check and result.returncode != 0:
        raise RuntimeError(
            f"{command[0]} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
    return result


class Process:
    """A program in the background, with its output in files."""

    def __init__(
        self, command: Command, env: Mapping[str, str] | None = None, stdout: Path | None = None
    ) -> None:
        self.name = Path(command[0]).name
        folder = scratch_folder(self.name)
        self._stdout = stdout or folder / "stdout"
        self._stderr = folder / "stderr"
        with self._stdout.open("wb") as out, self._stderr.open("wb") as err:
            self._child = _forking_thread.submit(
                lambda: subprocess.Popen(
                    [*_DIE_WITH_PARENT, *command],
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    env=env,
                    start_new_session=True,
                )
            ).result()
        self.pid = self._child.pid

    @property
    def output(self) -> str:
        return self._stdout.read_text("utf-8", "backslashreplace")

    @property
    def log(self) -> str:
        return self._stderr.read_text("utf-8", "backslashreplace")

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def wait_for(self, condition: Callable[[], T | None], what: str) -> T:
        """Like wait_until, but gives up as soon as the program has ended."""

        def check() -> T | None:
            running = self.running
            result = condition()
            if not result and not running:
                raise ChildProcessError(
                    f"{self.name} exited with {self._child.returncode} before {what}:\n{self.log}"
                )
            return result

        return wait_until(check, what)

    def wait(self, timeout: float = PATIENCE) -> int:
        return self._child.wait(timeout)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Returns the exit code."""
        self._child.send_signal(how)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def freeze(self) -> None:
        """Returns once it has stopped."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)

    def thaw(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def peak_memory(self) -> int:
        """The most bytes that were ever resident."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
