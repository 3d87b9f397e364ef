"""A consumer on the C++ client library: tests/bench/consume.cc."""

import re
from collections.abc import Sequence

from harness.paths import BUILD
from harness.process import Process


class Consumer(Process):
    def __init__(self, servers: Sequence[str] = (), **keys: object) -> None:
        pairs = [*(("server", server) for server in servers), *keys.items()]
        super().__init__([BUILD / "bench_consume", *(f"{key}={value}" for key, value in pairs)])

    @property
    def units(self) -> list[str]:
        """The lines that are complete."""
        return self.output.split("\n")[:-1]

    @property
    def ids(self) -> list[int]:
        """The last of each unit."""
        return [int(unit.split()[1]) for unit in self.units]

    def wait_for_id(self, row_id: int) -> None:
        self.wait_for(lambda: row_id in self.ids, f"the row {row_id} was handled")

    def wait_for_log(self, pattern: str, skip: int = 0) -> re.Match[str]:
        """Searches from the character `skip` on."""
        return self.wait_for(
            lambda: re.search(pattern, self.log[skip:]), f"the log showed {pattern!r}"
        )
