"""The drills about the nodes and ZooKeeper pass. Their figures are printed, and not judged."""

import pytest

from drill.command import main


@pytest.mark.parametrize("name", ["kill", "rolling", "freeze", "zookeeper", "many"])
def test_the_drill_passes(name, capsys):
    with capsys.disabled():
        assert main([name]) == 0
