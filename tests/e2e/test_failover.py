"""Changing the source by GTID: standbys, divergence, and doing without transactions."""

import json

import pytest

from harness.certificates import Authority
from harness.client import RefusedError, ids, kinds, rows
from harness.mysql import DEFAULT_VERSION, USER
from harness.process import wait_until
from harness.replicas import PROBE, SWAP, TABLE, failover, insert, written


@pytest.fixture
def start(server):
    """Starts the server on the first member. Returns a client that has acknowledged row 1."""

    def on(members, keys=None):
        primary, *replicas = members
        primary.sql(TABLE)
        keys = {"master.address": primary.address} | (keys or {})
        client = server.configure(primary.mysql, keys).start().subscribe()
        primary.sql(insert(1))
        client.read_to_id(1)
        server.wait_for_cursor(primary.mysql.position())
        for replica in replicas:
            replica.catch_up(primary)
        return client

    return on


def wait_for_switch(server, member):
    server.wait_for_log(f"has switched to the source {member.address}")


def wait_for_refusal(client):
    """Of a get. It acknowledges nothing."""

    def refusal():
        try:
            client.get()
        except RefusedError as error:
            return str(error)
        return None

    return wait_until(refusal, "a refusal")


def wait_for_edit(server):
    server.wait_for_log("client 1001 was given another cursor")
    return server.subscribe()


def test_a_list_gives_the_standby_that_has_most_and_the_choice_is_kept(replica_set, server, start):
    primary, behind, ahead = members = replica_set(3)
    start(members, failover(*members))
    server.stop()
    behind.sql("STOP REPLICA")
    primary.sql(f"{insert(2)}; {SWAP}; {insert(3)}")
    ahead.catch_up(primary)
    ahead.sql("STOP REPLICA")
    primary.fail()
    wait_for_switch(server.start(), ahead)
    assert rows(server.subscribe().read_to_id(3)) == written(2, 3)

    server.stop()
    primary.recover()
    ahead.mysql.promote()
    ahead.sql(insert(4))
    assert rows(server.start().subscribe().read_to_id(4)) == written(4)
    assert server.log.count("has switched") == 1
    stored = json.loads(server.meta_file().read_text())["clientDatas"][0]["cursor"]
    assert "{address}:{port}".format(**stored["identity"]["sourceAddress"]) == ahead.address
    assert f"standby {primary.address}: it answers" in server.succeed("check")

    server.stop()  # Another master.address overrules the choice.
    server.configure(primary.mysql, failover(behind, ahead) | {"detecting.enable": "false"})
    assert "lacks the transactions" in server.start().read_to_refusal()[1]


def test_a_writable_standby_is_preferred(replica_set, server, start):
    primary, _, promoted = members = replica_set(3)
    client = start(members, failover(*members))
    promoted.mysql.promote()
    primary.fail()
    wait_for_switch(server, promoted)
    promoted.sql(insert(2))
    assert rows(client.read_to_id(2)) == written(2)


def test_the_probe_and_its_threshold_decide(replica_set, server, start):
    primary, replica = members = replica_set()
    beat = f"{primary.mysql.database}.beat"
    primary.sql(f"CREATE TABLE {beat} (id INT)")
    probe = {"detecting.sql": f"{PROBE} FROM {beat}", "detecting.retry.threshold": 1}
    client = start(members, failover(*members) | probe)
    primary.sql(f"SET sql_log_bin = OFF; DROP TABLE {beat}; SET sql_log_bin = ON")
    wait_for_switch(server, replica)
    # A probe that fails ends its connection, and the first that did had had successes.
    counts = [link.sent.count(PROBE.encode()) for link in primary.proxy.links]
    assert [count for count in counts if count][1:] == [1]
    primary.sql(insert(2))
    assert rows(client.read_to_id(2)) == written(2)


def test_without_heartbeat_ha_it_only_probes(replica_set, server, start):
    primary, replica = members = replica_set()
    keys = {"detecting.heartbeatHaEnable": "false", "detecting.sql": f"{PROBE} FROM no.where"}
    start(members, failover(*members) | keys)
    primary.wait_for_probes(2)
    assert replica.proxy.links == []
    assert "it is never switched to" in server.log


def test_a_new_server_behind_the_address_needs_no_setting(replica_set, start):
    primary, replica = members = replica_set()
    client = start(members)
    primary.sql(f"{SWAP}; {insert(2)}")
    open_entries = client.read_to_id(2, ack=False)
    replica.catch_up(primary)
    replica.mysql.promote()
    primary.replace_with(replica)
    replica.sql(f"ALTER TABLE p MODIFY a INT FIRST; {insert(3)}")
    entries = open_entries + client.read_to_id(3, ack=False)
    assert rows(entries) == written(2, 3)
    assert kinds(entries).count("ALTER") == 2


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_standby_needs_what_was_delivered_and_not_acknowledged(
    replica_set, server, start, restart
):
    primary, replica = members = replica_set()
    client = start(members, failover(*members))
    replica.sql("STOP REPLICA")
    delivered = primary.commit(insert(2))
    client.read_to_id(2, ack=False)
    if restart:
        wait_until(lambda: '"delivered"' in server.meta_file().read_text(), "a flush")
        server.kill()
    primary.fail()
    if restart:
        client = server.start().subscribe()
    server.wait_for_log(f"is blocked: .*{replica.address} cannot take .* transactions {delivered},")
    assert "has switched" not in server.log

    replica.sql("START REPLICA")
    wait_for_switch(server, replica)
    assert rows(client.read_to_id(2)) == written(2)


def test_a_demoted_source_is_left(replica_set, server, start):
    primary, replica = members = replica_set()
    client = start(members, failover(*members))
    primary.sql("SET GLOBAL read_only = ON")
    replica.mysql.promote()
    replica.sql(f"{SWAP}; {insert(2)}")
    assert rows(client.read_to_id(2)) == written(2)
    wait_for_switch(server, replica)


def test_diverged_servers_block_until_one_is_read_only(replica_set, server, start):
    primary, replica = members = replica_set()
    client = start(members, failover(*members) | {"detecting.retry.threshold": 1})
    replica.mysql.promote()
    only_replica = replica.commit(insert(9))
    server.wait_for_log(f"warn.* does not get the transactions {only_replica} of {replica.address}")
    only_primary = primary.commit(insert(2))
    assert rows(client.read_to_id(2)) == written(2)
    reason = wait_for_refusal(client)
    assert f"only {primary.address} has {only_primary}, and" in reason
    assert f"only {replica.address} has {only_replica};" in reason
    primary.sql(insert(3))
    primary.proxy.cut()  # One probe fails, which is borne, and does not lift the block.
    goal = primary.probes() + 2

    def stays_blocked():
        with pytest.raises(RefusedError, match="have diverged"):
            client.get()
        return primary.probes() >= goal

    wait_until(stays_blocked, "two more probes")

    replica.sql("SET GLOBAL read_only = ON")
    assert rows(client.read_after_refusals()) == written(3)
    assert "has switched" not in server.log


def test_two_diverged_standbys_are_not_chosen_between(replica_set, server, start):
    primary, one, other = members = replica_set(3)
    client = start(members, failover(*members))
    for row_id, member in enumerate((one, other), 2):
        member.mysql.promote()
        member.sql(insert(row_id))
    primary.fail()
    assert f"{one.address} and {other.address} are both writable" in wait_for_refusal(client)
    one.sql("SET GLOBAL read_only = ON")
    wait_for_switch(server, other)
    assert rows(server.subscribe().read_to_id(3)) == written(3)


def test_a_takeover_stays_with_the_chosen_source(replica_set, new_cluster, mysql):
    primary, replica = members = replica_set()
    cluster = new_cluster(mysql)
    primary.sql(TABLE)
    first = cluster.start_leader(instance=failover(*members))
    second = cluster.start_standby(instance=failover(*members))
    first.subscribe()
    replica.catch_up(primary)
    replica.mysql.promote()
    primary.fail()
    cluster.wait_for(source=replica.address, state="serving", term=1)
    primary.recover()
    replica.sql(f"{SWAP}; {insert(2)}")
    first.stop()
    assert cluster.wait_for_leader(second)["source"] == replica.address
    assert rows(second.subscribe().read_to_id(2)) == written(2)
    assert "has switched" not in second.log


def test_a_cluster_shows_what_is_missing_and_what_was_accepted(replica_set, new_cluster, mysql):
    primary, replica = members = replica_set()
    cluster = new_cluster(mysql)
    primary.sql(TABLE)
    leader = cluster.start_leader(instance=failover(*members))
    client = leader.subscribe()
    replica.catch_up(primary)
    replica.mysql.promote()
    lost = primary.commit(insert(1))
    client.read_to_id(1, ack=False)
    primary.fail()
    assert f"lacks the transactions {lost}," in cluster.wait_for(state="blocked")["reason"]

    cluster.configure(instance=failover(*members)).succeed("cursor", "accept", "--gtids", lost)
    cluster.wait_for(source=replica.address, state="serving", accepted=lost, term=1)
    replica.sql(insert(2))
    assert rows(leader.subscribe().read_to_id(2)) == written(2)


def test_accepting_lost_transactions_takes_their_ddl_back(replica_set, server, start):
    primary, replica = members = replica_set()
    client = start(members, failover(*members))
    replica.mysql.promote()
    before = primary.mysql.position().gtids
    first, second = primary.commit(f"{insert(2)}; {SWAP}"), primary.commit(insert(3))
    client.read_to_id(3)
    server.wait_for_cursor(primary.mysql.position())
    primary.fail()
    replica.sql(insert(4))
    server.wait_for_log("is blocked: .* lacks the transactions")

    too_few = server.command("cursor", "accept", "--gtids", first)
    assert too_few.returncode == 1
    assert f"still blocked: the source lacks the transactions {second}," in too_few.stdout
    assert "accepted" not in server.succeed("cursor", "show")

    said = server.succeed("cursor", "accept", "--gtids", f"{first},{second}")
    assert f"goes on at GTID set '{before}'" in said
    wait_for_switch(server, replica)
    assert rows(wait_for_edit(server).read_to_id(4)) == written(4)
    assert f"accepted: {first.split('-')[0]}" in server.succeed("cursor", "show")


def test_accepting_lost_transactions_drops_them_from_the_buffer(replica_set, server, start):
    primary, replica = members = replica_set()
    start(members)
    replica.mysql.promote()
    lost = primary.commit(f"{insert(2)}; {SWAP}")
    wait_until(lambda: "MODIFY b" in server.succeed("schema", "log"), "the DDL to be read")
    primary.replace_with(replica)
    replica.sql(insert(3))
    server.wait_for_log(f"lacks the transactions {lost},")

    server.succeed("cursor", "accept", "--gtids", lost)
    assert rows(wait_for_edit(server).read_to_id(3)) == written(3)


def test_accepting_purged_transactions_skips_no_other(replica_set, server, start):
    primary, replica = members = replica_set()
    start(members, failover(*members))
    server.stop()
    first, second = primary.commit(insert(2)), primary.commit(SWAP)
    replica.catch_up(primary)
    replica.mysql.promote()
    replica.mysql.purge_binlog()
    still_there = replica.commit(insert(3))
    primary.fail()
    server.start().wait_for_log("is blocked: .* has purged the transactions")

    too_few = server.command("cursor", "accept", "--gtids", first)
    assert too_few.returncode == 1
    assert f"has purged the transactions {second}," in too_few.stdout

    server.succeed("cursor", "accept", "--gtids", f"{first},{second},{still_there}")
    wait_for_switch(server, replica)
    assert rows(wait_for_edit(server).read_to_id(3)) == written(3)


def test_accepting_errant_transactions_ends_only_that_divergence(replica_set, server, start):
    primary, replica = members = replica_set()
    client = start(members, failover(*members))
    replica.mysql.promote()
    errant = replica.commit(insert(8))
    primary.sql(insert(2))
    client.read_to_id(2)
    server.wait_for_cursor(primary.mysql.position())
    assert errant in wait_for_refusal(client)
    primary.sql(insert(3))

    server.succeed("cursor", "accept", "--gtids", errant)
    assert ids(client.read_after_refusals()) == [3]
    another = replica.commit(insert(9))
    assert f"only {replica.address} has {another};" in wait_for_refusal(client)


@pytest.fixture(scope="module")
def tls():
    """An authority, and the options of a server at 127.0.0.1 that it vouches for."""
    authority = Authority("the authority")
    certificate, key = authority.issue("the source")
    return authority, (f"--ssl-cert={certificate}", f"--ssl-key={key}")


@pytest.mark.parametrize("own_keys", [False, True], ids=["masters", "own"])
def test_a_standby_has_the_masters_tls_or_its_own(source, server, new_proxy, sever, tls, own_keys):
    authority, options = tls
    mysql = source(DEFAULT_VERSION, *options)
    master, misnamed, standby = (new_proxy(mysql.port, f"127.0.0.{n}") for n in (1, 2, 1))
    keys = {
        "master.address": master.address,
        "master.sslMode": "VERIFY_IDENTITY",
        "master.trustCertificateKeyStoreUrl": authority.certificate,
        # The certificate does not name the first address.
        "standby.address": f"{misnamed.address},{standby.address}",
        "standby.sslMode": "REQUIRED" if own_keys else None,
        "detecting.enable": "true",
        "detecting.heartbeatHaEnable": "true",
        "detecting.interval.time": 1,
        "detecting.retry.threshold": 0,
    }
    client = server.configure(mysql, keys).start().subscribe()
    sever(master)
    chosen = misnamed if own_keys else standby
    wait_for_switch(server, chosen)
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert ids(client.read_to_id(1)) == [1]
    assert [link for link in misnamed.links + standby.links if USER.encode() in link.sent] == []
