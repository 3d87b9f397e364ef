"""Runs a Pod's container as a local process, with its own command, environment and mounts.

The built program and this machine's libraries stand in for the image. All containers share
loopback, so variables give each its address and two free ports.
"""

import http.client
import os
import signal
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from harness.paths import MILLRACE
from harness.process import PATIENCE, Process, free_port, scratch_folder
from harness.release import Object, Release

_IMAGE: list[str | Path] = [
    *("--ro-bind", "/usr/lib", "/usr/lib", "--symlink", "usr/lib", "/lib"),
    *("--ro-bind-try", "/usr/lib64", "/lib64"),
    *("--ro-bind", "/usr/share/zoneinfo", "/usr/share/zoneinfo"),
    *("--ro-bind", MILLRACE, "/usr/bin/millrace"),
    *("--ro-bind", "/usr/bin/sh", "/usr/bin/sh", "--ro-bind", "/usr/bin/tr", "/usr/bin/tr"),
    *("--dev", "/dev"),
]


def _variables(release: Release, pod: Object) -> Iterator[tuple[str, str]]:
    fields = {"metadata.name": pod["metadata"]["name"], "status.podIP": "127.0.0.1"}
    for variable in pod["spec"]["containers"][0]["env"]:
        source = variable["valueFrom"]
        if secret := source.get("secretKeyRef"):
            yield variable["name"], release.secret(secret["name"])[secret["key"]]
        else:
            yield variable["name"], fields[source["fieldRef"]["fieldPath"]]


def _files(release: Release, volume: Object) -> dict[str, str]:
    """The content of a volume, by path."""
    if source := volume.get("configMap"):
        return dict(release.get(f"configmaps/{source['name']}")["data"])
    if source := volume.get("secret"):
        is_absent = source.get("optional") and not release.get(f"secrets/{source['secretName']}")
        return {} if is_absent else release.secret(source["secretName"])
    secrets = (each["secret"] for each in volume["projected"].get("sources") or [])
    return {
        item["path"]: release.secret(secret["name"])[item["key"]]
        for secret in secrets
        for item in secret["items"]
    }


def _project(files: Mapping[str, str], folder: Path) -> None:
    """As the kubelet does: all files are written anew, and one link then switches to them."""
    version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
    for path, text in files.items():
        (version / path).parent.mkdir(parents=True, exist_ok=True)
        (version / path).write_text(text, "utf-8")
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(folder / "..data")
    shown = {each.name for each in folder.iterdir() if not each.name.startswith("..")}
    wanted = {each.name for each in version.iterdir()}
    for name in wanted - shown:
        (folder / name).symlink_to(f"..data/{name}")
    for name in shown - wanted:
        (folder / name).unlink()


class Container(Process):
    """It is process 1 of its namespace, under the Pod's user, on a read-only root."""

    def __init__(self, release: Release, pod: Object, ports: Mapping[str, int] | None = None):
        self.pod = pod
        (self._spec,) = pod["spec"]["containers"]
        self.ports = ports or {"client": free_port(), "http": free_port()}
        user = pod["spec"]["securityContext"]
        command: list[str | Path] = [
            *("bwrap", "--die-with-parent", *_IMAGE),
            *("--unshare-user", "--uid", str(user["runAsUser"]), "--gid", str(user["runAsGroup"])),
            *("--unshare-pid", "--as-pid-1", "--cap-drop", "ALL", "--setenv", "PATH", "/usr/bin"),
        ]
        self._release = release
        self._folders = {each["name"]: scratch_folder("volume") for each in pod["spec"]["volumes"]}
        self.update_volumes()
        for mount in self._spec["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            command += [kind, self._folders[mount["name"]], mount["mountPath"]]
        command += ["--remount-ro", "/", "--", *self._spec["command"], *self._spec["args"]]
        environment = {
            "PATH": os.environ["PATH"],
            **dict(_variables(release, pod)),
            "canal.ip": "127.0.0.1",
            "canal.port": str(self.ports["client"]),
            "canal.metrics.pull.port": str(self.ports["http"]),
        }
        super().__init__(command, environment)

    def update_volumes(self) -> None:
        """Brings in what the ConfigMaps and Secrets hold now."""
        for volume in self.pod["spec"]["volumes"]:
            if "emptyDir" not in volume:
                _project(_files(self._release, volume), self._folders[volume["name"]])

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        if how == signal.SIGKILL:
            return super().stop(how)
        # bwrap passes on no other signal.
        os.kill(int(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()), how)
        return self.wait(self.pod["spec"]["terminationGracePeriodSeconds"])

    def probe(self, kind: str) -> bool:
        """Makes the request of the startup, liveness or readiness probe."""
        request = self._spec[f"{kind}Probe"]["httpGet"]
        port = self.ports[request["port"]]
        link = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        if request["scheme"] == "HTTPS":  # The kubelet checks no certificate either.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            link = http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=tls)
        try:
            link.request("GET", request["path"])
            return 200 <= link.getresponse().status < 400
        except ConnectionError:
            return False
        finally:
            link.close()

    def wait_until_ready(self) -> None:
        for kind in ("startup", "readiness"):
            self.wait_for(partial(self.probe, kind), f"its {kind} probe passed")
