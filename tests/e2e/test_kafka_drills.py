"""The drill `kafka` passes, and fails without the fence. Its scenarios share one rig."""

import re
from dataclasses import replace

import pytest

from drill.catalog import drills
from drill.kafka_faults import freeze_leader
from drill.runner import run_scenario

DRILL = drills(seed=0, minutes=0)["kafka"]
LAYOUTS = dict(DRILL.scenarios)


@pytest.fixture(scope="module")
def rig():
    with DRILL.rig(DRILL.timing) as started:
        yield started


def test_a_frozen_leader_does_harm_without_the_fence(rig, capsys):
    layout = replace(LAYOUTS[freeze_leader], properties={"millrace.mq.fence": "false"})
    passed = run_scenario(rig, freeze_leader, layout)
    output = capsys.readouterr().out
    assert re.search(r"Verdict +FAILED: term 1 follows term 2 on partition \d", output), output
    assert not passed


@pytest.mark.parametrize("play", LAYOUTS, ids=lambda play: play.__name__)
def test_the_scenario_passes(rig, play, capsys):
    with capsys.disabled():
        print(f"\nkafka: {play.__doc__}")
        assert run_scenario(rig, play, LAYOUTS[play])
