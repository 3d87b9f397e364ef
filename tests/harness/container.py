"""Runs a Pod's container as a local process, with its own command, environment and mounts.

The built program and this machine's libraries stand in for the image. All containers share
loopback, so variables give each its address and two free ports.
"""

import http.client
import os
import signal
import ssl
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


def _fill(release: Release, volume: Object) -> Path:
    """Makes a volume's folder."""
    if source := volume.get("configMap"):
        parts = [(release.get(f"configmaps/{source['name']}")["data"], source["items"])]
    elif "emptyDir" in volume:
        parts = []
    else:
        secrets = (each["secret"] for each in volume["projected"].get("sources") or [])
        parts = [(release.secret(secret["name"]), secret["items"]) for secret in secrets]
    folder = scratch_folder("volume")
    for data, items in parts:
        for item in items:
            (folder / item["path"]).parent.mkdir(exist_ok=True)
            (folder / item["path"]).write_text(data[item["key"]], "utf-8")
    return folder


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
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        for mount in self._spec["volumeMounts"]:
            kind = "--ro-bind" if mount.get("readOnly") else "--bind"
            command += [kind, _fill(release, volumes[mount["name"]]), mount["mountPath"]]
        command += ["--remount-ro", "/", "--", *self._spec["command"], *self._spec["args"]]
        environment = {
            "PATH": os.environ["PATH"],
            **dict(_variables(release, pod)),
            "canal.ip": "127.0.0.1",
            "canal.port": str(self.ports["client"]),
            "canal.metrics.pull.port": str(self.ports["http"]),
        }
        super().__init__(command, environment)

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
