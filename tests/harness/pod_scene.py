"""A drill's scene whose nodes are the server Pods of a release."""

from drill.node import Node
from drill.rig import Rig
from drill.scene import Layout, Scene
from harness.container import Container
from harness.mysql import PASSWORD, USER
from harness.process import free_port
from harness.release import NAME, Object, Release
from harness.server import DESTINATION
from harness.tsdb import Tsdb


class PodNode(Node):
    def __init__(self, name: str, rig: Rig, release: Release) -> None:
        super().__init__(name, rig, chroot="", proxied=False, properties={})
        self.port = free_port()
        self._ports = {"client": self.port, "http": free_port()}
        self._release = release

    def boot(self) -> None:
        container = Container(self._release, self._release.pod(self.name), self._ports)
        self._runs.append(container)
        container.wait_until_ready()
        self._release.set_ready(container.pod)
        self.should_run = True


class PodScene(Scene):
    def __init__(self, rig: Rig, layout: Layout, release: Release) -> None:
        super().__init__(rig, layout)
        self.release = release
        password = release.create_secret("mysql", password=PASSWORD)["password"]
        source = {"address": rig.primary.address, "username": USER, "password": password}
        self.values: Object = {
            "replicas": layout.nodes,
            "minReadySeconds": 0,
            "auth": {"enabled": False},  # The drills' consumers do not log in.
            "zookeeper": {"servers": self.hosts},
            "tsdb": {"url": self.tsdb.url(), "username": self.tsdb.name, "password": password},
            "destinations": {DESTINATION: {**source, "filter": self._settings["filter.regex"]}},
            "properties": {"millrace.zookeeper.session.timeout": rig.timing.session_ms},
        }
        release.deploy(self.values)
        self.nodes = [
            self._stack.enter_context(PodNode(f"{NAME}-{number}", rig, release))
            for number in range(layout.nodes)
        ]

    def set_up(self, node: Node, tsdb: Tsdb) -> None:
        node.tsdb = tsdb
