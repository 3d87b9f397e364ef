"""The client port: logins, batches, consumers and bad input."""

import contextlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wire
from harness.client import RefusedError, ids, kinds, password_hash
from harness.process import wait_until

BY_COUNT = {"memory.batch.mode": "ITEMSIZE"}
WAIT_MS = 60_000


def insert(mysql, *row_ids):
    for row_id in row_ids:
        mysql.sql("INSERT INTO t VALUES (%s, 'v')", row_id)


def wait_for_close(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.socket.recv(4096):
            pass


def test_login(mysql, new_server):
    server = new_server({"canal.user": "app", "canal.passwd": password_hash("right")})
    client = server.configure(mysql).start().connect()
    for user, password in [("app", "wrong"), ("other", "right"), ("app", "")]:
        with pytest.raises(RefusedError, match="400: auth failed for user"):
            client.login(user, password)
    client.login("app", "right")
    client.subscribe()
    insert(mysql, 1)
    assert ids(client.read_to_id(1)) == [1]

    with pytest.raises((RefusedError, ConnectionResetError)):
        server.connect().get()


def test_a_login_can_subscribe(mysql, server):
    client = server.configure(mysql).start().connect()
    client.login(filter=rb".*\.t", **client.identity)
    insert(mysql, 1)
    assert ids(client.read_to_id(1)) == [1]


def test_refusals_have_canals_words_and_leave_the_connection_open(mysql, server):
    server.configure(mysql).start()
    with pytest.raises(RefusedError, match=r"400: .*should start first"):
        server.subscribe(name="unknown")
    client = server.connect(client_id=7)
    client.login()
    with pytest.raises(RefusedError, match=r"400: .*should subscribe first"):
        client.get()
    client.rollback()
    client.subscribe()
    client.ack(0)
    with pytest.raises(RefusedError, match=r"402: .*batchId should assign value"):
        client.confirm()
    client.ack(5)
    with pytest.raises(RefusedError, match=r"400: .*batchId:5 is not exist"):
        client.confirm()
    client.ack(-1)
    assert client.get().id == -1


def test_batches_are_acknowledged_oldest_first(mysql, server):
    client = server.configure(mysql, BY_COUNT).start().subscribe()
    insert(mysql, 1, 2, 3)
    first, second, third = (client.get(3, WAIT_MS) for _ in range(3))
    assert [ids(batch.entries) for batch in (first, second, third)] == [[1], [2], [3]]
    client.ack(second.id)
    with pytest.raises(RefusedError, match=f"{second.id} is not the firstly:{first.id}"):
        client.confirm()

    client.ack(first.id)
    client.rollback(second.id)
    client.ack(third.id)  # Canal would take this, and lose the second.
    with pytest.raises(RefusedError, match="is not exist"):
        client.confirm()
    assert ids(client.read_to_id(3)) == [2, 3]


def test_inside_a_transaction_a_rollback_resumes_and_a_restart_repeats(mysql, server):
    client = server.configure(mysql, BY_COUNT).start().subscribe()
    mysql.sql("BEGIN; INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); COMMIT")
    client.ack(client.get(2, WAIT_MS).id)
    assert kinds(client.get(2, WAIT_MS).entries) == ["INSERT", "END"]
    client.rollback()
    assert ids(client.get(2, WAIT_MS).entries) == [2]
    assert ids(server.restart().subscribe().read_to_id(2)) == [1, 2]


def test_open_batches_outlast_their_connection(mysql, server):
    client = server.configure(mysql).start().subscribe()
    insert(mysql, 1)
    batch = client.next_batch()
    client.close()
    successor = server.connect()
    successor.login()
    successor.ack(batch.id)
    successor.rollback()
    insert(mysql, 2)
    assert ids(successor.read_to_id(2)) == [2]


def test_a_batch_id_from_before_a_restart_confirms_nothing(mysql, server):
    client = server.configure(mysql).start().subscribe()
    insert(mysql, 1)
    stale = client.next_batch().id
    server.kill()
    insert(mysql, 2)
    client = server.start().subscribe()
    client.read_to_id(2, ack=False)
    client.ack(stale)
    with pytest.raises(RefusedError, match="is not exist"):
        client.confirm()
    client.rollback()
    assert ids(client.read_to_id(2)) == [1, 2]


def test_the_fetch_size_is_a_budget_of_kibibytes(mysql, server):
    client = server.configure(mysql).start().subscribe()
    inserts = "".join(f"INSERT INTO t VALUES ({n}, REPEAT('x', 1000));" for n in range(20))
    mysql.sql(f"BEGIN; {inserts} COMMIT")
    sizes = [entry.size for entry in client.get(4, WAIT_MS).entries]
    assert sum(sizes[:-1]) <= 4096 < sum(sizes)
    assert len(client.get(0).entries) == 1


def test_a_get_waits_for_a_full_batch_or_its_timeout(mysql, server):
    client = server.configure(mysql, BY_COUNT).start().subscribe()
    assert client.get(6, timeout_ms=50).id == -1
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.get, 6, timeout_ms=0)
        insert(mysql, 1, 2, 3)
        assert ids(waiting.result().entries) == [1, 2]
    assert ids(wait_until(lambda: client.get(6, timeout_ms=50).entries, "the rest")) == [3]


def test_a_get_that_a_lost_connection_left_waiting_takes_nothing(mysql, server):
    lost = server.configure(mysql, BY_COUNT).start().subscribe()
    lost.send(wire.Packet.GET, wire.Get(fetch_size=3, timeout=0, **lost.identity))
    successor = server.subscribe()
    successor.confirm()
    insert(mysql, 1)
    assert ids(successor.read_to_id(1)) == [1]


def test_ddl_isolation(mysql, server):
    client = server.configure(mysql, {"get.ddl.isolation": "true"}).start().subscribe()
    insert(mysql, 1)
    mysql.sql("CREATE TABLE u LIKE t; DROP TABLE u")
    insert(mysql, 2)
    client.read_to_id(2, ack=False)
    client.rollback()
    transaction = ["BEGIN", "INSERT", "END"]
    batches = [kinds(client.get().entries) for _ in range(4)]
    assert batches == [transaction, ["CREATE"], ["ERASE"], transaction]


def test_consumers_are_independent(either_mysql, server):
    mysql = either_mysql
    mysql.sql("CREATE TABLE u LIKE t")
    small = {"memory.buffer.size": 16, "transaction.size": 16, "mysql.slaveId": 4242}
    server.configure(mysql, small).start()
    stalled = server.subscribe(client_id=1)
    quick = server.subscribe(client_id=2)
    narrow = server.subscribe(r".*\.u", client_id=3)
    insert(mysql, *range(1, 51))
    mysql.sql("INSERT INTO u VALUES (51, 'v')")

    stalled.next_batch()
    assert ids(quick.read_to_id(51)) == list(range(1, 52))
    assert ids(narrow.read_to_id(51)) == [51]
    server.restart()
    mysql.sql("INSERT INTO u VALUES (52, 'v')")
    assert ids(server.subscribe(client_id=1).read_to_id(52)) == list(range(1, 53))
    assert ids(server.subscribe(client_id=2).read_to_id(52)) == [52]


def test_consumers_with_one_replica_id_do_not_evict_each_other(mysql, server):
    mysql.end_dumps()
    server.configure(mysql, {"mysql.slaveId": 4242}).start()
    first = server.subscribe()
    insert(mysql, 1)
    first.read_to_id(1)
    threads = mysql.dump_threads()
    second = server.subscribe(client_id=2)
    insert(mysql, 2)
    assert ids(second.read_to_id(2)) == ids(first.read_to_id(2)) == [2]
    assert threads & mysql.dump_threads()


def test_the_first_consumer_and_1001_start_at_the_start_and_others_at_the_present(mysql, server):
    server.configure(mysql).start()
    insert(mysql, 1)
    first, second, usual = (server.subscribe(client_id=number) for number in (7, 8, 1001))
    insert(mysql, 2)
    assert ids(first.read_to_id(2)) == [1, 2]
    assert ids(second.read_to_id(2)) == [2]
    assert ids(usual.read_to_id(2)) == [1, 2]


def test_unsubscribing_keeps_the_cursor(mysql, server):
    client = server.configure(mysql).start().subscribe()
    insert(mysql, 1)
    client.read_to_id(1)
    client.unsubscribe()
    insert(mysql, 2)
    assert ids(server.restart().subscribe().read_to_id(2)) == [2]


def test_an_absent_consumer_gives_up_its_link_and_keeps_its_place(mysql, server):
    mysql.end_dumps()
    idle = {
        "millrace.instance.consumer.idle.timeout": 1000,
        "millrace.instance.heartbeat.period": 500,
    }
    client = server.configure(mysql, idle).start().subscribe()
    insert(mysql, 1)
    client.read_to_id(1)
    wait_until(lambda: not mysql.dump_threads(), "the binlog connection to close")
    insert(mysql, 2)
    assert ids(client.read_to_id(2)) == [2]


def test_the_number_of_consumers_is_limited(mysql, server):
    server.configure(mysql, {"millrace.instance.consumer.limit": 2}).start()
    server.subscribe()
    server.subscribe(client_id=2)
    with pytest.raises(RefusedError, match=r"millrace\.instance\.consumer\.limit"):
        server.subscribe(client_id=3)


@pytest.mark.parametrize("logged_in", [False, True], ids=["before login", "after login"])
def test_a_bad_frame_closes_only_its_connection(mysql, server, logged_in):
    bystander = server.configure(mysql).start().subscribe()
    noise = random.Random(1).randbytes(200)
    frames = [
        b"\x7f\xff\xff\xff",
        b"\xff\xff\xff\xff",
        b"\x00\x00\x00\x04\xff\xff\xff\xff",
        len(noise).to_bytes(4, "big") + noise,
        b"GET / HTTP/1.1\r\n\r\n",
    ]
    for frame in frames:
        offender = server.connect()
        if logged_in:
            offender.login()
        offender.socket.sendall(frame)
        wait_for_close(offender)
    cut_short = server.connect()
    cut_short.socket.sendall(b"\x00\x00\x01\x00half")
    cut_short.socket.shutdown(socket.SHUT_WR)
    wait_for_close(cut_short)

    insert(mysql, 1)
    assert ids(bystander.read_to_id(1)) == [1]
    assert server.process.peak_memory() < 128 << 20


def test_time_before_login_and_idle_time_are_limited(mysql, new_server):
    server = new_server({"millrace.login.timeout": 1000}).configure(mysql).start()
    patient = server.subscribe()
    idle = server.connect()
    idle.login(net_read_timeout=200)
    wait_for_close(server.connect())
    wait_for_close(idle)
    assert patient.get().id == -1


def test_connections_are_limited(mysql, new_server):
    server = new_server({"millrace.connection.limit": 2}).configure(mysql).start()
    first, second = server.subscribe(), server.subscribe()
    with pytest.raises(ConnectionError):
        server.connect()
    assert first.get().id == -1
    second.close()

    def try_to_subscribe():
        with contextlib.suppress(ConnectionError):
            return server.subscribe()
        return None

    assert wait_until(try_to_subscribe, "a free place").get().id == -1
