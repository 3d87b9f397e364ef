"""The drills about the TSDB, the source, the consumer and snapshots pass."""

import pytest

from drill.command import main


@pytest.mark.parametrize("name", ["tsdb", "source", "consumer", "apply", "snapshot"])
def test_the_drill_passes(name, capsys):
    with capsys.disabled():
        assert main([name]) == 0
