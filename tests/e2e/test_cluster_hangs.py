"""A source or TSDB that does not answer holds up no stop and no handover."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import ids
from harness.process import wait_until

# Far above a stop on a busy machine, and below every time-out of a call to a server.
PROMPT_SECONDS = 8


@contextlib.contextmanager
def promptly():
    began = time.monotonic()
    yield
    assert time.monotonic() - began < PROMPT_SECONDS


@pytest.mark.parametrize("what", ["source", "tsdb"])
@pytest.mark.parametrize("how", ["SIGTERM", "switchover"])
def test_a_hung_subscription_holds_up_no_handover(cluster, mysql, new_proxy, what, how):
    proxy = new_proxy(mysql.port)
    first = cluster.start_leader(instance=cluster.reaching(what, proxy.address))
    second = cluster.start_standby()
    client = first.subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    client.read_to_id(1)
    with ThreadPoolExecutor() as pool:
        proxy.valve.shut_at(b"SHOW CREATE" if what == "source" else b"INSERT INTO millrace")
        hung = pool.submit(first.subscribe, client_id=1002)
        wait_until(lambda: proxy.valve.is_shut, "the subscription to hang")
        with promptly():
            if how == "SIGTERM":
                first.stop()
            else:
                second.succeed("switchover", "example")
            cluster.wait_for_leader(second)
            assert hung.exception()
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    assert ids(second.subscribe().read_to_id(2)) == [2]


@pytest.mark.parametrize("what", ["source", "tsdb"])
def test_a_hung_start_does_not_hold_up_sigterm(cluster, mysql, new_proxy, what):
    proxy = new_proxy(mysql.port)
    proxy.valve.shut_at(b"SHOW CREATE" if what == "source" else b"millrace_history")
    node = cluster.configure(instance=cluster.reaching(what, proxy.address)).launch()
    wait_until(lambda: proxy.valve.is_shut, "the start to hang")
    with promptly():
        node.stop()
