"""Images and containers by buildah, in a store that goes when the test run ends."""

import json
from pathlib import Path
from typing import Any

from harness.paths import CACHE
from harness.process import run, scratch_folder

# Long enough for apt on a busy machine.
_INSTALL_TIMEOUT = 400


class Store:
    """Starts with one image, `base`: the minimal Debian that scripts/test has made."""

    base = "base"

    def __init__(self) -> None:
        folder = scratch_folder("images")
        self._buildah: list[str | Path] = [
            # Whatever a container runs ends with this namespace.
            *"unshare --pid --fork --kill-child --mount-proc".split(),
            *("buildah", "--storage-driver=vfs"),
            *("--root", folder / "root", "--runroot", folder / "run"),
        ]
        empty = self.container("scratch")
        self.buildah("add", empty, CACHE / "debian-12.tar", "/")
        self.buildah("config", "--env=PATH=/usr/sbin:/usr/bin", empty)
        self.buildah("commit", "--rm", empty, self.base)

    def buildah(self, *arguments: str | Path) -> str:
        return run([*self._buildah, *arguments], timeout=_INSTALL_TIMEOUT).stdout.strip()

    def build(self, tag: str, context: Path, *options: str) -> None:
        self.buildah("bud", "--isolation=chroot", "--pull-never", "-t", tag, *options, context)

    def config(self, image: str) -> dict[str, Any]:
        return dict(json.loads(self.buildah("inspect", "--type=image", image))["OCIv1"]["config"])

    def container(self, image: str) -> str:
        return self.buildah("from", "--pull-never", image)

    def command(self, container: str, arguments: list[str], *options: str) -> list[str | Path]:
        """Runs `arguments` in the container, as its user and on the caller's network."""
        return [*self._buildah, "run", "--isolation=chroot", *options, container, "--", *arguments]

    def shell(self, container: str, script: str, *options: str) -> str:
        """Returns both outputs of a script that must succeed."""
        command = self.command(container, ["sh", "-ec", f"exec 2>&1; {script}"], *options)
        return run(command, timeout=_INSTALL_TIMEOUT).stdout.strip()
