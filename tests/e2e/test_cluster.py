"""Election, takeover and handover on a real ZooKeeper."""

import json

from harness.client import ids
from harness.process import wait_until
from harness.tsdb import Tsdb
from harness.zookeeper import ZooKeeper


def test_a_standby_takes_over(mysql, new_server):
    with ZooKeeper() as zookeeper:
        settings = Tsdb(mysql).settings()
        keys = {"canal.zkServers": zookeeper.hosts + "/a/b"}
        first = new_server(keys).configure(mysql, settings).start()
        second = new_server(keys).configure(mysql, settings).launch()
        second.wait_for_log("stands by")
        client = first.subscribe()
        mysql.sql("INSERT INTO t VALUES (1, 'a')")
        assert ids(client.read_to_id(1)) == [1]
        print(first.succeed("status"), first.succeed("switchover", "example"))
        mysql.sql("INSERT INTO t VALUES (2, 'a')")
        assert ids(second.subscribe().read_to_id(2)) == [2]
        second.kill()
        wait_until(lambda: "term 3" in first.log, "a takeover")
        mysql.sql("INSERT INTO t VALUES (3, 'a')")
        assert ids(first.subscribe().read_to_id(3))[-1] == 3
        assert json.loads(first.succeed("status", "--json"))["destinations"][0]["term"] == 3
