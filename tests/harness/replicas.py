"""MySQL servers that stand in for each other."""

from collections.abc import Callable

from harness.client import Row
from harness.mysql import MySql
from harness.process import wait_until
from harness.proxy import Proxy

PROBE = "SELECT 'probe'"

# The columns have one type, so only their values show a wrong name.
TABLE = "CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT)"
SWAP = "ALTER TABLE p MODIFY b INT AFTER id"


def insert(row_id: int, table: str = "p") -> str:
    return f"INSERT INTO {table} SET id = {row_id}, a = {row_id}0, b = {row_id}1"


def written(*row_ids: int) -> list[Row]:
    """The rows of those inserts."""
    return [{"id": f"{each}", "a": f"{each}0", "b": f"{each}1"} for each in row_ids]


class Member:
    """A server of a replica set. Millrace reaches it through a proxy, so a failure is a cut."""

    def __init__(self, mysql: MySql, proxy: Proxy, sever: Callable[[Proxy], object]) -> None:
        self.mysql = mysql
        self.proxy = proxy
        self.address = proxy.address
        self.sql = mysql.sql
        self.commit = mysql.commit
        self._sever = sever

    def fail(self) -> None:
        self._sever(self.proxy)

    def recover(self) -> None:
        self.proxy.target_port = self.mysql.port

    def replace_with(self, other: "Member") -> None:
        """Puts the other server behind this one's address."""
        self.proxy.target_port = other.mysql.port
        self.proxy.cut()

    def catch_up(self, primary: "Member") -> None:
        self.mysql.catch_up_by_file(primary.mysql)

    def probes(self) -> int:
        return sum(link.sent.count(PROBE.encode()) for link in list(self.proxy.links))

    def wait_for_probes(self, count: int) -> None:
        """Waits until it has been probed as the source that many more times."""
        goal = self.probes() + count
        wait_until(lambda: self.probes() >= goal, f"{count} probes")


def failover(primary: Member, *standbys: Member) -> dict[str, object]:
    """The keys for a switch at the first probe that fails."""
    return {
        "master.address": primary.address,
        "standby.address": ",".join(standby.address for standby in standbys),
        "detecting.enable": "true",
        "detecting.heartbeatHaEnable": "true",
        "detecting.sql": PROBE,
        "detecting.interval.time": 1,
        "detecting.retry.threshold": 0,
    }
