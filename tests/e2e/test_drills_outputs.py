"""One round of the drill `outputs` passes."""

from drill.catalog import drills
from drill.outputs_faults import each_in_turn
from drill.runner import run_drill


def test_one_round_passes(capsys):
    drill = drills(seed=0, minutes=0)["outputs"]
    ((_, layout),) = drill.scenarios
    with capsys.disabled():
        assert run_drill("outputs", drill._replace(scenarios=[(each_in_turn(rounds=1), layout)]))
