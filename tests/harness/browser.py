"""Headless Chromium, from PATH."""

import contextlib
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, Page, expect, sync_playwright

from harness.paths import MILLRACE
from harness.process import PATIENCE, run
from harness.server import Server, environment

PHONE = {"width": 360, "height": 740}

# In the page or in an open dialog.
_SCROLLS_SIDEWAYS = """[document.documentElement, ...document.querySelectorAll("dialog .fields")]
    .some((each) => each.scrollWidth > each.clientWidth)"""


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    if program is None:
        raise FileNotFoundError("chromium is not on PATH; scripts/test installs it")
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=["--disable-quic"]) as browser,
    ):
        yield browser


class Tab:
    """A page with a profile of its own, whose `faults` are its errors and outside requests."""

    def __init__(self, browser: Browser, origin: str, **options: Any) -> None:
        self.origin = origin
        self.page = browser.new_page(base_url=origin, **options)
        self._errors: list[str] = []
        self._requests: list[str] = []
        self.page.on("console", self._note)
        self.page.on("pageerror", lambda error: self._errors.append(str(error)))
        self.page.on("request", lambda request: self._requests.append(request.url))

    def _note(self, message: ConsoleMessage) -> None:
        # Tests stop servers and give wrong passwords.
        expected = ("net::ERR_CONNECTION_", "net::ERR_EMPTY_RESPONSE", "status of 401")
        # They also make the admin API refuse things, which the browser logs by itself.
        if "status of 4" in message.text and "/api/v1/" in message.location["url"]:
            return
        if message.type in ("error", "warning") and not any(s in message.text for s in expected):
            self._errors.append(message.text)

    def faults(self) -> list[str]:
        own = (f"{self.origin}/", f"blob:{self.origin}/")
        return self._errors + [url for url in self._requests if not url.startswith(own)]


def overflows(page: Page) -> bool:
    """Whether something would scroll sideways."""
    return bool(page.evaluate(_SCROLLS_SIDEWAYS))


def paste(command: str, server: Server, folder: Path) -> subprocess.CompletedProcess[str]:
    """Runs a command of the page as an operator would."""
    env = environment({"CONF": str(server.conf)})
    env["PATH"] = f"{MILLRACE.parent}:{env['PATH']}"
    return run(["env", "-C", folder, "sh", "-c", command], env=env, check=False)


def wait_for_refresh(page: Page) -> None:
    """Waits until the page has drawn a status that it asked for after this call."""
    for _ in range(2):
        with page.expect_request("**/api/status"):
            pass


@contextlib.contextmanager
def pages(browser: Browser) -> Iterator[Callable[..., Page]]:
    """Makes pages for a port. None may have had an error, asked another server or overflowed."""
    tabs: list[Tab] = []

    def make(port: int, **options: Any) -> Page:
        tabs.append(Tab(browser, f"http://127.0.0.1:{port}", **options))
        tabs[-1].page.set_default_timeout(PATIENCE * 1000)
        return tabs[-1].page

    yield make
    faults = []
    for tab in tabs:
        faults += tab.faults() + (["it scrolls sideways"] if overflows(tab.page) else [])
        tab.page.close()
    if faults:
        raise AssertionError(faults)
