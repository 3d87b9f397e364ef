"""The drills about the TSDB, the source and the consumer pass."""

import pytest

from drill.command import main


@pytest.mark.parametrize("name", ["tsdb", "source", "consumer", "apply"])
def test_the_drill_passes(name, capsys):
    with capsys.disabled():
        assert main([name]) == 0
