"""A minute of chaos passes, and real damage makes a drill fail."""

import re

import pytest

from drill import command
from drill.rig import QUICK
from drill.runner import Drill
from drill.scene import Layout


def test_a_minute_of_chaos_passes(capsys):
    with capsys.disabled():
        assert command.main(["chaos", "--seed", "1", "--minutes", "1"]) == 0


def skip_rows(scene, record):
    """an operator moves the cursor over rows that were not delivered"""
    scene.kill_consumer()
    scene.writer.transact()
    leader = scene.leader()
    leader.succeed("cursor", "set", "now", "--yes")
    leader.wait_for_log("was given another cursor")


def swap_columns_secretly(scene, record):
    """two columns change places and back while the leader is frozen, and nothing shows it"""

    def put_c1_after(column):
        alter = f"ALTER TABLE {scene.writer.table} MODIFY c1 VARCHAR(30) AFTER {column}"
        scene.rig.primary.sql(f"SET sql_log_bin = 0; {alter}; SET sql_log_bin = 1")

    leader = scene.leader()
    with scene.writer.paused():
        scene.wait_for_row(scene.writer.transact())
        put_c1_after("id")
        leader.process.freeze()
        last_id = scene.writer.transact()
        put_c1_after("kept")
        leader.process.thaw()
        scene.wait_for_row(last_id)


def rewind(scene, record):
    """an operator moves the cursor back"""
    earlier = scene.cursor.gtids
    scene.wait_for_flush()
    scene.kill_consumer()
    scene.leader().succeed("cursor", "set", earlier)
    scene.wait(lambda: scene.cursor.gtids == earlier, "the watch to see it")


@pytest.mark.parametrize(
    ("damage", "verdict"),
    [
        (skip_rows, r"example lost [1-9]\d* rows and 0 ALTERs; the target differs from the source"),
        (swap_columns_secretly, r"example has misnamed columns, first in .*'c1': 'kept:.*"),
        (rewind, r"the cursor of example moved back from \S+ to \S+"),
    ],
)
def test_damage_fails_a_drill(damage, verdict, monkeypatch, capsys):
    drill = Drill("", QUICK, [(damage, Layout(alter_every=0))])
    monkeypatch.setattr(command, "drills", lambda seed, minutes: {"damage": drill})
    code = command.main([])
    output = capsys.readouterr().out
    assert re.search(f"^  Verdict +FAILED: {verdict}$", output, re.MULTILINE), output
    assert code == 1
