"""What the suites about rows that are set aside share."""

from test_snapshot_values import KEYS

from harness.process import wait_until
from harness.server import DESTINATION

NAME = "out"
# An output's list does not hold the rows of all tables at once.
KEY_TABLES = [list(KEYS)[::2], list(KEYS)[1::2]]


class Output:
    """The output NAME, through the admin API."""

    def __init__(self, api):
        self.api = api
        self.path = f"/destinations/{DESTINATION}/outputs/{NAME}"

    def rows(self):
        return self.api.get(f"{self.path}/rows")

    def listed(self):
        return self.rows()["setAside"]

    def wait_for_blocking(self):
        return wait_until(lambda: self.rows()["blocking"], "a row blocked the output")

    def set_aside(self):
        """Sets the next blocking row aside, and returns it."""
        row = self.wait_for_blocking()
        self.api.post(f"{self.path}/rows/{row['id']}/set-aside")
        return row

    def wait_for_cursor(self, mysql):
        """Unlike `passed`, it does not wait for the rows that are set aside."""
        end = mysql.position()
        path = f"/destinations/{DESTINATION}/consumers/{NAME}/cursor"

        def is_there():
            at = self.api.get(path)["position"]
            return at and (at["file"], at["offset"]) >= (end.file, end.offset)

        wait_until(is_there, f"the output reached {end}")

    def retry(self):
        """Waits until the retry has ended, and returns the rows that are still listed."""
        self.api.post(f"{self.path}/retry")
        wait_until(lambda: not any(row["retrying"] for row in self.listed()), "the retry ended")
        return self.listed()


def create_key_tables(mysql):
    """A table for each kind of key. Its rows are numbered by n, and have a short v."""
    mysql.sql("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
    for name, (definition, _) in KEYS.items():
        mysql.sql(f"CREATE TABLE k_{name} (n INT, v TEXT, {definition}) CHARSET utf8mb4")


def fill_key_tables(mysql):
    for name, (_, keys) in KEYS.items():
        rows = ", ".join(f"({n}, 'first', {key})" for n, key in enumerate(keys))
        mysql.sql(f"INSERT INTO k_{name} VALUES {rows}")
    mysql.sql("SET sql_mode = DEFAULT")
