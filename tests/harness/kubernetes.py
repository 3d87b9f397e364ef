"""A real Kubernetes control plane on loopback. It has no nodes, so its Pods are only objects."""

import contextlib
import json
import os
import secrets
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, Self

from harness.certificates import Authority
from harness.mysql import existing
from harness.paths import CACHE
from harness.process import PATIENCE, Process, free_port, run, scratch_folder

_CONTROLLERS = "statefulset,serviceaccount,garbagecollector,disruption"


def program(name: str) -> Path:
    return existing(CACHE / "kubernetes-1.34.3" / "bin" / name)


class Kubernetes:
    def __init__(self) -> None:
        self._folder = scratch_folder("kubernetes")
        self._url = f"https://127.0.0.1:{free_port()}"
        self._token = secrets.token_hex()
        self._authority = Authority("kubernetes")
        self._tls = ssl.create_default_context(cafile=self._authority.certificate)
        # Nothing of this process's own, which may name a real cluster.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "KUBECONFIG": str(self._write_kubeconfig()),
        }
        self._stack = contextlib.ExitStack()
        api = self._start_api_server(self._start_etcd())
        api.wait_for(self._is_ready, "the API server was ready")
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.environment['KUBECONFIG']}",
            *("--secure-port=0", "--leader-elect=false", f"--controllers={_CONTROLLERS}"),
            f"--flex-volume-plugin-dir={self._folder}/plugins",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self, name: str, *options: str) -> Process:
        process = Process([program(name), *options], self.environment)
        self._stack.callback(process.kill)
        return process

    def _write_kubeconfig(self) -> Path:
        cluster = {"server": self._url, "certificate-authority": str(self._authority.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path = self._folder / "kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps(config))
        return path

    def _start_etcd(self) -> str:
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._start(
            "etcd",
            *(f"--data-dir={self._folder}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
        )
        return clients

    def _start_api_server(self, etcd: str) -> Process:
        certificate, key = self._authority.issue("kube-apiserver")
        tokens, signer = self._folder / "tokens.csv", self._folder / "accounts.key"
        tokens.write_text(f"{self._token},admin,1,system:masters\n")
        run(["openssl", "genrsa", "-out", signer, "2048"])
        return self._start(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", f"--secure-port={self._url.rpartition(':')[2]}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            *(f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"),
            *(f"--token-auth-file={tokens}", "--authorization-mode=RBAC"),
            f"--service-account-issuer={self._url}",
            f"--service-account-key-file={signer}",
            f"--service-account-signing-key-file={signer}",
        )

    def _is_ready(self) -> bool:
        try:
            return self._send("GET", "/readyz") == b"ok"
        except OSError:
            return False

    def _send(self, method: str, path: str, body: object = None) -> bytes:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = urllib.request.Request(
            self._url + path,
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self._token}", "Content-Type": kind},
            method=method,
        )
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        with direct.open(request, timeout=PATIENCE) as response:
            return bytes(response.read())

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Returns the answer's JSON, or None for a GET of what is not there."""
        try:
            return json.loads(self._send(method, path, body))
        except urllib.error.HTTPError as error:
            if (method, error.code) == ("GET", 404):
                return None
            raise RuntimeError(f"{method} {path}: {error.read().decode()}") from None
