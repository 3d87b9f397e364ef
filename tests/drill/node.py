"""A node of the cluster, and the faults that it can suffer."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from drill.rig import Rig
from harness.client import Client, RefusedError
from harness.mysql import MySql
from harness.paths import MILLRACE
from harness.process import Process, free_port
from harness.proxy import Proxy, Valve
from harness.server import Server, environment
from harness.tsdb import Tsdb


def refusal_of(request: Callable[[], object]) -> str:
    """Empty if the request succeeds."""
    try:
        request()
    except RefusedError as refusal:
        return str(refusal)
    return ""


class Node(Server):
    """Keeps its address across restarts. If `proxied`, `valve` is on its links to ZooKeeper."""

    def __init__(
        self, name: str, rig: Rig, chroot: str, proxied: bool, properties: Mapping[str, object]
    ) -> None:
        self.name = name
        self.program = MILLRACE  # Of its next run.
        self.valve = Valve()
        self.should_run = False
        self._proxies = contextlib.ExitStack()
        hosts = rig.zookeeper.hosts
        if proxied:
            proxies = (
                Proxy(m.port, valve=self.valve, records=False) for m in rig.zookeeper.members
            )
            hosts = ",".join(self._proxies.enter_context(proxy).address for proxy in proxies)
        port = free_port()
        super().__init__(
            {
                "canal.port": port,
                "canal.zkServers": hosts + chroot,
                "millrace.zookeeper.session.timeout": rig.timing.session_ms,
                **properties,
            }
        )
        self.port = port

    def close(self) -> None:
        super().close()
        self._proxies.close()

    def set_up(
        self, master: MySql, settings: Mapping[str, object], tsdb: Tsdb, names: Sequence[str]
    ) -> None:
        self.tsdb = tsdb
        for name in names:
            self.configure(master, {**settings, **tsdb.settings()}, name)

    def boot(self) -> None:
        self._runs.append(Process([self.program, "serve", "--conf", self.conf], environment()))
        self.wait_for_log(rf"(listening on|client port, as) \S+:{self.port}")
        self.should_run = True

    def stop(self) -> None:
        self.should_run = False
        super().stop()

    def kill(self) -> None:
        self.should_run = False
        super().kill()

    def holds_lease(self, destination: str) -> bool:
        """Asks with an ack of a batch that never was, which changes nothing."""
        with contextlib.closing(Client(self.port, destination)) as client:
            client.login()
            client.ack(1)
            return "should start first" not in refusal_of(client.confirm)
