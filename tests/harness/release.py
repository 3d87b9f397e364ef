"""A release of the Helm chart, in a namespace of its own that enforces `restricted`."""

import base64
import itertools
import json
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from harness.kubernetes import Kubernetes, program
from harness.paths import ROOT
from harness.process import Process, run, scratch_folder, wait_until

CHART = ROOT / "helm" / "millrace"
NAME = "cdc-millrace"

Object = dict[str, Any]

_numbers = itertools.count(1)
_REVISION = "controller-revision-hash"


def values_file(values: Mapping[str, object]) -> Path:
    path = scratch_folder("values") / "values.json"
    path.write_text(json.dumps(values, ensure_ascii=False), "utf-8")
    return path


class Release:
    def __init__(self, kubernetes: Kubernetes) -> None:
        self.kubernetes = kubernetes
        self.namespace = f"test{next(_numbers)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        namespace = {"metadata": {"name": self.namespace, "labels": labels}}
        kubernetes.request("POST", "/api/v1/namespaces", namespace)
        wait_until(lambda: self.get("serviceaccounts/default"), "the default service account")

    def request(self, method: str, path: str, body: object = None, group: str = "") -> Any:
        root = f"/apis/{group}/v1" if group else "/api/v1"
        return self.kubernetes.request(method, f"{root}/namespaces/{self.namespace}/{path}", body)

    def get(self, path: str, group: str = "") -> Any:
        return self.request("GET", path, group=group)

    def _command(self, *arguments: str | Path) -> list[str | Path]:
        return [program("helm"), "--namespace", self.namespace, *arguments]

    def helm(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return run(self._command(*arguments), env=self.kubernetes.environment)

    def deploy(self, values: Mapping[str, object]) -> str:
        """Installs or upgrades. Returns the notes."""
        result = self.helm("upgrade", "--install", "cdc", CHART, "--values", values_file(values))
        return result.stdout.partition("NOTES:")[2]

    def start_test(self) -> tuple[Process, Object]:
        """Returns `helm test` and the Pod that it waits for."""
        before = (self.get(f"pods/{NAME}-test") or {}).get("metadata", {}).get("uid")
        helm = Process(self._command("test", "cdc"), self.kubernetes.environment)

        def find() -> Object | None:
            pod: Object | None = self.get(f"pods/{NAME}-test")
            return pod if pod and pod["metadata"]["uid"] != before else None

        return helm, helm.wait_for(find, "the Pod of the test was there")

    def create_secret(self, name: str, **data: str) -> dict[str, dict[str, str]]:
        """Returns a reference to each key."""
        self.request("POST", "secrets", {"metadata": {"name": name}, "stringData": data})
        return {key: {"name": name, "key": key} for key in data}

    def add_to_secret(self, name: str, **data: str) -> dict[str, dict[str, str]]:
        """The same for a Secret that exists."""
        self.request("PATCH", f"secrets/{name}", {"stringData": data})
        return {key: {"name": name, "key": key} for key in data}

    def secret(self, name: str = NAME) -> dict[str, str]:
        data = self.get(f"secrets/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def pod(self, name: str, condition: Callable[[Object], object] = bool) -> Object:
        def find() -> Object | None:
            pod: Object | None = self.get(f"pods/{name}")
            return pod if pod and condition(pod) else None

        try:
            return wait_until(find, f"the Pod {name}")
        except TimeoutError as error:
            events = {event["message"] for event in self.get("events")["items"]}
            raise TimeoutError(f"{error}; the events are {events}") from None

    def set_status(self, pod: Object, status: Object) -> None:
        self.request("PATCH", f"pods/{pod['metadata']['name']}/status", {"status": status})

    def set_ready(self, pod: Object) -> None:
        ready = {"type": "Ready", "status": "True"}
        self.set_status(pod, {"phase": "Running", "conditions": [ready]})

    def stateful_set(self) -> Object:
        """The server's, once its controller has seen the latest change."""

        def find() -> Object | None:
            found: Object = self.get(f"statefulsets/{NAME}", "apps")
            seen = found["status"].get("observedGeneration") == found["metadata"]["generation"]
            return found if seen else None

        return wait_until(find, "the StatefulSet controller")

    def roll(self, start: Callable[[Object], object] = bool) -> list[Object]:
        """Waits for each server Pod of the latest revision, starts it and reports it ready."""
        owner = self.stateful_set()
        revision = owner["status"]["updateRevision"]
        pods: list[Object] = []
        for number in reversed(range(owner["spec"]["replicas"])):
            pod = self.pod(
                f"{NAME}-{number}", lambda pod: pod["metadata"]["labels"][_REVISION] == revision
            )
            start(pod)
            self.set_ready(pod)
            pods.insert(0, pod)
        return pods
