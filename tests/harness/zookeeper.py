"""A real ZooKeeper ensemble on loopback."""

import contextlib
import socket
from collections.abc import Iterator
from typing import Any, Self

from kazoo.client import KazooClient

from harness.process import PATIENCE, Process, free_port, scratch_folder, wait_until

CLASS_PATH = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"
JAVA = ["java", "-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", CLASS_PATH]


class Member:
    """One server. Its data outlasts a kill."""

    def __init__(self, number: int, settings: list[str]) -> None:
        self.port = free_port()
        folder = scratch_folder("zookeeper")
        (folder / "myid").write_text(str(number))
        self._config = folder / "zoo.cfg"
        own = [f"dataDir={folder}", f"clientPort={self.port}", "clientPortAddress=127.0.0.1"]
        self._config.write_text("\n".join([*settings, *own, ""]))
        self.launch()

    def launch(self) -> None:
        main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
        self.process = Process([*JAVA, main, self._config])

    def mode(self) -> str:
        """leader, follower or standalone; empty while it does not serve."""
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=2) as link:
                link.sendall(b"srvr")
                report = link.makefile().read()
        except OSError:
            return ""
        return report.partition("Mode: ")[2].partition("\n")[0]

    def wait_until_serving(self) -> None:
        self.process.wait_for(self.mode, "ZooKeeper served")


class ZooKeeper:
    def __init__(self, size: int = 1, tick_ms: int = 200) -> None:
        self.tick_ms = tick_ms
        settings = [
            f"tickTime={tick_ms}",
            f"initLimit={20_000 // tick_ms}",
            f"syncLimit={10_000 // tick_ms}",
            "maxSessionTimeout=60000",
            "maxClientCnxns=0",
            "admin.enableServer=false",
            "4lw.commands.whitelist=srvr",
        ]
        numbers = range(1, size + 1)
        if size > 1:
            settings += [f"server.{n}=127.0.0.1:{free_port()}:{free_port()}" for n in numbers]
        self.members = [Member(number, settings) for number in numbers]
        for member in self.members:
            member.wait_until_serving()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for member in self.members:
            member.process.kill()

    @property
    def hosts(self) -> str:
        return ",".join(f"127.0.0.1:{member.port}" for member in self.members)

    def leader(self) -> Member:
        """Waits until the ensemble has one."""
        return wait_until(
            lambda: next((member for member in self.members if member.mode() == "leader"), None),
            "a leader of ZooKeeper",
        )

    @contextlib.contextmanager
    def client(self, chroot: str = "", **options: Any) -> Iterator[Any]:
        """A connected KazooClient."""
        client = KazooClient(self.hosts + chroot, **options)
        client.start(PATIENCE)
        try:
            yield client
        finally:
            client.stop()
            client.close()
