"""The C++ client library against real servers. tests/unit/client has the rest."""

import json

import pytest

from harness import wire
from harness.client import Entry, ids, kinds, password_hash
from harness.consumer import Consumer
from harness.paths import BUILD, ROOT
from harness.process import Process, run, scratch_folder

SMALL_BUFFER = {"canal.instance.memory.buffer.size": 64}


@pytest.fixture
def launched():
    """Takes processes, which end with the test."""
    processes = []

    def keep(process):
        processes.append(process)
        return process

    yield keep
    for process in processes:
        print(process.log)
        process.kill()


@pytest.fixture(scope="module")
def examples():
    """The folder of the examples, built against an installed package."""
    prefix, build = scratch_folder("prefix"), scratch_folder("examples")
    run(["cmake", "--install", BUILD, "--component", "client", "--prefix", prefix])
    sources = ROOT / "client" / "examples"
    run(["cmake", "-GNinja", "-S", sources, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", build], timeout=300)
    return build


def insert(mysql, *row_ids):
    for row_id in row_ids:
        mysql.sql("INSERT INTO t VALUES (%s, 'a')", row_id)


def insert_together(mysql, count):
    """One transaction of the rows from 1 on, with a kilobyte each."""
    mysql.sql(
        f"SET cte_max_recursion_depth = {count};"
        "INSERT INTO t WITH RECURSIVE n (id) AS"
        f" (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {count})"
        " SELECT id, REPEAT('x', 1000) FROM n"
    )


def test_the_serial_example_prints_changes(examples, launched, mysql, server):
    server.configure(mysql).start()
    example = launched(Process([examples / "print_changes", server.address]))
    mysql.sql("INSERT INTO t VALUES (1, 'a'); UPDATE t SET v = NULL; DELETE FROM t")
    server.wait_for_cursor(mysql.position())
    changes = ["id=1 v=a ", "id=1 v=NULL ", "deleted"]
    assert example.output.splitlines() == [f"{mysql.database}.t {each}" for each in changes]


def test_the_parallel_example_keeps_its_cache(examples, launched, mysql, cluster):
    mysql.sql("CREATE DATABASE shop; CREATE TABLE shop.prices (id INT KEY, price DECIMAL(9, 2))")
    cluster.start_leader()
    example = launched(Process([examples / "parallel_cache", cluster.zk_servers]))
    example.wait_for(lambda: "consuming from" in example.log, "it connected")
    values = ", ".join(f"({number}, 1.5)" for number in range(100))
    mysql.sql(
        f"INSERT INTO shop.prices VALUES {values}; UPDATE shop.prices SET id = id + 100;"
        "DELETE FROM shop.prices WHERE id < 130"
    )
    cluster.wait_for_cursor(mysql.position())
    lines = example.output.splitlines()
    assert (len(lines), lines[-1]) == (230, "70 prices")


def test_a_list_of_servers_leads_to_the_leader(launched, mysql, cluster):
    first, second = cluster.start_leader(), cluster.start_standby()
    consumer = launched(Consumer([second.address, first.address]))
    insert(mysql, 1)
    consumer.wait_for_id(1)
    cluster.wait_for_cursor(mysql.position())
    first.stop()
    insert(mysql, 2)
    consumer.wait_for_id(2)
    assert consumer.ids == [1, 2]


def test_discovery_follows_a_switchover_and_a_kill(launched, mysql, cluster):
    keys = {"millrace.zookeeper.session.timeout": 3000}
    first, second = cluster.start_leader(keys), cluster.start_standby(keys)
    consumer = launched(Consumer(zk=cluster.zk_servers, order="transaction", wait_ms=5))
    insert(mysql, *range(1, 200))
    consumer.wait_for_id(1)
    first.succeed("switchover", "example")
    consumer.wait_for_log(f"consuming from {second.address}")
    insert(mysql, *range(200, 400))
    consumer.wait_for_id(200)
    second.kill()
    insert(mysql, 400)
    cluster.wait_for_cursor(mysql.position())
    assert set(consumer.ids) == set(range(1, 401))
    assert consumer.log.endswith(f"consuming from {first.address}\n")


def test_discovery_leaves_a_leader_that_has_frozen(launched, mysql, cluster):
    keys = {"millrace.zookeeper.session.timeout": 3000}
    first, second = cluster.start_leader(keys), cluster.start_standby(keys)
    consumer = launched(Consumer(zk=cluster.zk_servers))
    consumer.wait_for_log(f"consuming from {first.address}")
    first.process.freeze()
    insert(mysql, 1)
    consumer.wait_for_id(1)
    consumer.wait_for_log(f"consuming from {second.address}")
    assert "silent" not in consumer.log


def test_a_running_node_without_an_address_names_no_leader(launched, mysql, cluster):
    cluster.keeper.create(cluster.path("running"), b'{"active":false}', makepath=True)
    consumer = launched(Consumer(zk=cluster.zk_servers))
    consumer.wait_for_log("has no leader")
    cluster.keeper.delete(cluster.path("running"))
    cluster.start_leader()
    insert(mysql, 1)
    consumer.wait_for_id(1)


@pytest.mark.parametrize("how", ["stop", "kill", "active"])
def test_one_instance_consumes_and_another_takes_over(launched, mysql, cluster, how):
    cluster.start_leader()
    first = launched(Consumer(zk=cluster.zk_servers))
    first.wait_for_log("consuming from")
    second = launched(Consumer(zk=cluster.zk_servers))
    second.wait_for_log(f"it stands by; .*:{first.pid} consumes")
    insert(mysql, 1)
    cluster.wait_for_cursor(mysql.position())
    if how == "stop":
        assert first.stop() == 0
    elif how == "kill":
        first.kill()
    else:
        running = {**cluster.read("1001/running"), "active": False}
        cluster.keeper.set(cluster.path("1001/running"), json.dumps(running).encode())
    second.wait_for_log("consuming from")
    insert(mysql, 2)
    second.wait_for_id(2)
    assert (first.ids, second.ids) == ([1], [2])


def test_an_instance_that_loses_zookeeper_stops_consuming(
    launched, mysql, cluster, zookeeper, new_proxy, sever
):
    cluster.start_leader()
    proxy = new_proxy(zookeeper.members[0].port)
    consumer = launched(Consumer(zk=proxy.address + cluster.chroot))
    seen = consumer.wait_for_log("consuming from").end()
    mend = sever(proxy)
    consumer.wait_for_log("not consuming: .*ZooKeeper", seen)
    insert(mysql, 1)
    mend()
    consumer.wait_for_id(1)
    consumer.wait_for_log("consuming from", seen)


def test_a_wrong_password_or_filter_ends_it(launched, mysql, new_server):
    server = new_server({"canal.user": "app", "canal.passwd": password_hash("right")})
    servers = [server.configure(mysql).start().address]
    for keys, reason in [
        ({"password": "wrong"}, "refuses the login"),
        ({"password": "right", "filter": "("}, "not a regular expression"),
    ]:
        refused = launched(Consumer(servers, user="app", **keys))
        assert refused.wait() == 1
        assert reason in refused.log
    insert(mysql, 1)
    launched(Consumer(servers, user="app", password="right")).wait_for_id(1)


def test_a_transaction_beyond_the_buffer_outlasts_a_kill_halfway(
    launched, mysql, server, new_proxy
):
    server.configure(mysql, SMALL_BUFFER).start()
    insert_together(mysql, 4000)
    proxy = new_proxy(server.port)
    # Only acks within the transaction let 2 MB pass a buffer of 64 KiB.
    proxy.cut_after(2_000_000)
    proxy.on_connect = lambda: proxy.links and proxy.valve.shut()  # It stays halfway.
    first = launched(Consumer([proxy.address], memory=100_000))
    first.wait_for_log("lost the connection")
    first.kill()
    second = launched(Consumer([server.address], memory=100_000))
    server.wait_for_cursor(mysql.position())
    assert (first.units, second.units) == ([], ["1 4000 4000 whole spilled"])


def test_a_destination_can_make_every_get_eager(mysql, server):
    client = server.configure(mysql, {"millrace.instance.get.eager": "true"}).start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert len(client.get(1 << 20, timeout_ms=0).entries) == 3


def test_an_eager_get_ends_at_the_first_whole_transaction(mysql, server):
    client = server.configure(mysql).start().subscribe()
    # Without a time limit, any other get would wait for a gigabyte.
    client.send(wire.Packet.GET, wire.Get(fetch_size=1 << 20, eager=True, **client.identity))
    insert(mysql, 1)
    reply = wire.Messages.FromString(client.receive(wire.Packet.MESSAGES))
    assert kinds(map(Entry, reply.messages)) == ["BEGIN", "INSERT", "END"]


@pytest.mark.parametrize("whole", [True, False])
def test_whole_transactions_rewinds_an_ack_within_one(mysql, server, whole):
    client = server.configure(mysql).start().subscribe()
    insert_together(mysql, 100)
    part = client.next_batch(20)
    client.ack(part.id)
    client.confirm()
    request = wire.Subscription(whole_transactions=whole, **client.identity)
    client.send(wire.Packet.SUBSCRIPTION, request)
    assert wire.Ack.FromString(client.receive(wire.Packet.ACK)).extended == whole
    first = 1 if whole else ids(part.entries)[-1] + 1
    assert ids(client.read_to_id(100)) == list(range(first, 101))
