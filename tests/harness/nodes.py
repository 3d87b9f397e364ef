"""The Millrace nodes of one cluster, and what ZooKeeper holds of them."""

import itertools
import json
from collections.abc import Callable
from typing import Any

from harness.mysql import MySql, Position
from harness.process import wait_until
from harness.server import DESTINATION, Properties, Server
from harness.tsdb import Tsdb

_numbers = itertools.count(1)


class Nodes:
    """`keeper` is a KazooClient without chroot or credentials. The TSDB is on the source."""

    def __init__(
        self, hosts: str, keeper: Any, mysql: MySql, new_server: Callable[[Properties], Server]
    ) -> None:
        self.chroot = f"/cluster{next(_numbers)}/below"
        self.zk_servers = hosts + self.chroot
        self.keeper = keeper
        self.mysql = mysql
        self.tsdb = Tsdb(mysql)
        self.servers: list[Server] = []
        self._new_server = new_server

    def configure(
        self, keys: Properties | None = None, instance: Properties | None = None
    ) -> Server:
        """A further node that is not started. `keys` are server keys."""
        shared = {"canal.zkServers": self.zk_servers, "canal.zookeeper.flush.period": 50}
        server = self._new_server({**shared, **(keys or {})})
        self.servers.append(server)
        return server.configure(self.mysql, {**self.tsdb.settings(), **(instance or {})})

    def start_leader(
        self, keys: Properties | None = None, instance: Properties | None = None
    ) -> Server:
        return self.configure(keys, instance).start()

    def start_standby(
        self, keys: Properties | None = None, instance: Properties | None = None
    ) -> Server:
        server = self.configure(keys, instance).launch()
        server.wait_for_log("stands by")
        return server

    def reaching(self, what: str, address: str) -> Properties:
        """The keys of a destination that reaches its "source" or "tsdb" at another address."""
        return {"master.address": address} if what == "source" else self.tsdb.settings(address)

    def path(self, below: str = "", name: str = DESTINATION) -> str:
        return f"{self.chroot}/otter/canal/destinations/{name}/{below}".rstrip("/")

    def read(self, below: str) -> Any:
        """The JSON in a node of the destination."""
        return json.loads(self.keeper.get(self.path(below))[0])

    def overview(self) -> Any:
        """From `status --json`."""
        result = self.servers[0].command("status", "--json")
        if result.returncode not in {0, 1} or not result.stdout:  # 1 means "blocked".
            raise ChildProcessError(f"status failed:\n{result.stderr}")
        return json.loads(result.stdout)

    def status(self, name: str = DESTINATION) -> dict[str, Any]:
        """One destination of that; empty if there is none."""
        return next((each for each in self.overview()["destinations"] if each["name"] == name), {})

    def wait_for(self, name: str = DESTINATION, **members: object) -> dict[str, Any]:
        """Waits for a status with these members, and returns it."""
        status: dict[str, Any] = {}

        def fits() -> bool:
            status.update(self.status(name))
            return all(status.get(key) == value for key, value in members.items())

        try:
            wait_until(fits, f"the status {members}")
        except TimeoutError as error:
            raise TimeoutError(f"{error}; it is {status}") from None
        return status

    def wait_for_leader(self, server: Server) -> dict[str, Any]:
        return self.wait_for(leader=server.address, state="serving")

    def wait_for_cursor(self, position: Position, client_id: int = 1001) -> None:
        """Waits until the stored cursor has got that far in that file."""

        def is_there() -> bool:
            below = f"{client_id}/cursor"
            if not self.keeper.exists(self.path(below)):  # A publisher subscribes after its start.
                return False
            cursor = self.read(below)["postion"]
            return bool(
                cursor["journalName"] == position.file and cursor["position"] >= position.offset
            )

        wait_until(is_there, f"the stored cursor to reach {position}")
