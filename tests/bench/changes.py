"""The time from a call of the admin API until its change shows in what is delivered."""

import contextlib
import time
from collections.abc import Iterator
from statistics import median

from bench.report import Target, spread, table, under
from bench.rig import Rig
from harness.admin import AdminApi, copy_keys, enable_admin, source_keys
from harness.client import Client, RefusedError, ids
from harness.mysql import DEFAULT_VERSION, MySql
from harness.nodes import Nodes
from harness.process import wait_until
from harness.server import Server

GOAL_MS = 1000
CHANGES = ("Create a destination", "Change its filter", "Add an output", "Pause", "Resume")
_FILTER = "canal.instance.filter.regex"
_DATABASE = "changes"
_Times = dict[str, float]  # Milliseconds, by change.


class _Site:
    """Running nodes, which have no destination yet."""

    def __init__(self, source: MySql, target: MySql, servers: list[Server]) -> None:
        self.source = source
        self.target = target
        self._apis = {server: enable_admin(server) for server in servers}
        for server, api in self._apis.items():
            server.launch()
            api.wait_until_up()
        self.api = self._apis[servers[-1]]

    def definition(self, table_name: str) -> dict[str, str]:
        return source_keys(self.source) | {_FILTER: rf"{_DATABASE}\.{table_name}"}

    def api_beside(self, name: str) -> AdminApi:
        """That of a node which does not lead the destination, if there is one."""
        leader = self.api.get(f"/destinations/{name}")["leader"]
        return next((api for s, api in self._apis.items() if s.address != leader), self.api)

    def try_subscribe(self, name: str) -> Client | None:
        for server in self._apis:
            client = server.connect(name)
            try:
                client.login()
                client.subscribe()
                client.rollback()
                return client
            except (RefusedError, OSError):
                client.close()
        return None

    def subscribe(self, name: str) -> Client:
        return wait_until(lambda: self.try_subscribe(name), f"{name} to be served")

    def wait_for_row(self, name: str, row_id: int) -> None:
        """Reads from the cursor again and again, and acknowledges nothing."""

        def has_come() -> bool:
            if not (client := self.try_subscribe(name)):
                return False
            with contextlib.closing(client), contextlib.suppress(RefusedError, OSError):
                return row_id in ids(client.get(timeout_ms=10).entries)
            return False

        wait_until(has_come, f"row {row_id} from {name}")

    def insert(self, table_name: str, row_id: int) -> None:
        self.source.sql(f"INSERT INTO {_DATABASE}.{table_name} VALUES ({row_id})")

    def fill(self, destinations: int) -> None:
        """Each gets a client that has read a row, so that it has its binlog connection."""
        names = [f"idle{number}" for number in range(destinations)]
        body = {"properties": self.definition("idle")}

        def create(name: str) -> None:
            def is_taken() -> bool:
                reply = self.api.send("PUT", f"/destinations/{name}", body)
                if reply.status not in (201, 429):
                    raise RuntimeError(f"{name} was refused: {reply.body}")
                return reply.status == 201

            wait_until(is_taken, "the limit on the rate of changes")

        for name in names:
            create(name)
        clients = [self.subscribe(name) for name in names]
        self.insert("idle", 1)
        for client in clients:
            client.read_to_id(1)


@contextlib.contextmanager
def _timed(times: _Times, change: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    times[change] = (time.monotonic() - began) * 1000


def _gets_open_row(client: Client) -> bool:
    client.rollback()
    return bool(client.get().entries)


def _take_turn(site: _Site, number: int) -> _Times:
    create, refilter, add, pause, resume = CHANGES
    name, path = f"probe{number}", f"/destinations/probe{number}"
    copy = f"{_DATABASE}{number}"
    first, second, third = range(3 * number, 3 * number + 3)
    output = copy_keys(site.target) | {"map": f"{_DATABASE}={copy}"}
    times: _Times = {}

    with _timed(times, create):
        site.api.put(path, properties=site.definition("a"))
        site.subscribe(name).close()
        site.insert("a", first)
        site.wait_for_row(name, first)

    site.insert("b", second)  # The cursor stays in front of it, as the first row is still open.
    api = site.api_beside(name)
    with _timed(times, refilter):
        api.patch(path, properties={_FILTER: site.definition("b")[_FILTER]})
        site.wait_for_row(name, second)

    def is_copied() -> object:
        exists = "SELECT 1 FROM information_schema.tables WHERE table_schema = %s"
        query = f"SELECT 1 FROM {copy}.b WHERE id = {second}"
        return site.target.sql(exists, copy) and site.target.sql(query)

    api = site.api_beside(name)
    with _timed(times, add):
        api.put(f"{path}/outputs/copy", properties=output)
        wait_until(is_copied, "the output's first row")

    client, api = site.subscribe(name), site.api_beside(name)
    wait_until(lambda: _gets_open_row(client), "the row that is not acknowledged")
    with _timed(times, pause):
        api.post(f"{path}/pause")
        wait_until(lambda: not _gets_open_row(client), "an empty batch")
    client.close()

    site.insert("b", third)
    with _timed(times, resume):
        api.post(f"{path}/resume")
        site.wait_for_row(name, third)

    api.delete(path)
    return times


def _measure_site(
    rig: Rig, servers: list[Server], destinations: int, repetitions: int
) -> list[_Times]:
    tables = "".join(f"CREATE TABLE {_DATABASE}.{t} (id INT KEY);" for t in ("idle", "a", "b"))
    rig.source.sql(f"DROP DATABASE IF EXISTS {_DATABASE}; CREATE DATABASE {_DATABASE}; {tables}")
    with contextlib.ExitStack() as stack:
        stack.callback(rig.source.end_dumps)
        target = stack.enter_context(MySql(DEFAULT_VERSION, "--innodb-flush-log-at-trx-commit=1"))
        site = _Site(rig.source, target, [stack.enter_context(each) for each in servers])
        site.fill(destinations)
        return [_take_turn(site, number) for number in range(repetitions)]


def measure(rig: Rig, destinations: int, repetitions: int) -> list[Target]:
    for mysql in (rig.source, rig.store):
        mysql.sql("SET GLOBAL max_connections = %s", 8 * destinations + 150)
    nodes = Nodes(rig.hosts, rig.keeper, rig.store, Server)
    clustered = {
        "canal.zkServers": nodes.zk_servers,
        "millrace.balance.period": 0,  # So that the node which is called stays a standby.
        **{f"canal.instance.{key}": value for key, value in nodes.tsdb.settings().items()},
    }
    runs = {}
    for where, keys, size in (("One node", {}, 1), ("Cluster", clustered, 2)):
        servers = [Server() for _ in range(size)]
        for server in servers:
            server.add_keys({"canal.file.flush.period": 1000, **keys})
        runs[where] = _measure_site(rig, servers, destinations, repetitions)
    table(
        f"Milliseconds from an API call to its effect, beside {destinations:,} destinations",
        ("Change", *runs),
        (
            (change, *(spread(turn[change] for turn in turns) for turns in runs.values()))
            for change in CHANGES
        ),
    )
    return [
        under(f"{change}: ms, {where.lower()}", median(turn[change] for turn in turns), GOAL_MS)
        for where, turns in runs.items()
        for change in CHANGES
    ]
