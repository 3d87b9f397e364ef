"""The manual's steps that give a login to a ZooKeeper which has run without one."""

import re

import pytest
from kazoo.exceptions import NoAuthError

from harness.client import ids
from harness.paths import ROOT
from harness.process import run
from harness.zookeeper import JAVA

PASSWORD = "Zk-5d1e-secret"
LOGIN = {"millrace.zookeeper.user": "millrace", "millrace.zookeeper.password": PASSWORD}


def test_nodes_take_the_login_one_by_one_and_the_old_cursors_are_closed(cluster, mysql):
    old = cluster.start_leader()
    old.subscribe()
    new = cluster.start_standby(LOGIN)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    old.stop()
    cluster.wait_for_leader(new)

    lines = re.findall(r"^ +((?:addauth|setAcl) .*)", (ROOT / "docs/helm.md").read_text(), re.M)
    script = "\n".join([*lines, "quit\n"]).replace("NAME", "example").replace("ID", "1001")
    shell = [*JAVA, "org.apache.zookeeper.ZooKeeperMain", "-server", cluster.zk_servers]
    run(shell, stdin=script.replace("PASSWORD", PASSWORD))

    with pytest.raises(NoAuthError):
        cluster.keeper.set(cluster.path("1001/cursor"), b"")
    cluster.keeper.create(cluster.path("1001/running"), b"{}", ephemeral=True)
    cluster.keeper.create(cluster.path("1002"))
    assert ids(new.subscribe().read_to_id(1)) == [1]
    cluster.wait_for_cursor(mysql.position())
