"""Headless Chromium, from PATH."""

import contextlib
import shutil
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Browser, ConsoleMessage, expect, sync_playwright

from harness.process import PATIENCE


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
        if message.type in ("error", "warning") and not any(s in message.text for s in expected):
            self._errors.append(message.text)

    def faults(self) -> list[str]:
        return self._errors + [
            url for url in self._requests if not url.startswith(self.origin + "/")
        ]

    def overflows(self) -> bool:
        """Whether it would scroll sideways."""
        return bool(self.page.evaluate("document.documentElement.scrollWidth > innerWidth"))
