"""Scenarios in which ZooKeeper is out of reach."""

from drill.record import Record
from drill.scene import Scene, expect


def cut_off(scene: Scene, record: Record) -> None:
    """the leader is cut from ZooKeeper only, and still reaches the source and its clients"""
    leader = record.before_fault()
    cut = record.now()
    leader.valve.shut()
    scene.writer.alter()
    scene.wait_for_status(lambda now: now["leader"] != leader.address, "its session to expire")
    expect(not leader.holds_lease(scene.names[0]), "the leader served beyond its session")
    record.takeover("from the cut to the first entry of the next leader", cut)
    scene.wait_for_flush()
    leader.valve.open()


def kill_its_leader(scene: Scene, record: Record) -> None:
    """kill -9 of ZooKeeper's own leader"""
    record.before_fault()
    term = scene.destination()["term"]
    member = scene.rig.zookeeper.leader()
    member.process.kill()
    killed = record.now()
    scene.writer.alter()
    scene.wait_for_flush()
    record.stopwatch("from kill -9 of ZooKeeper's leader to the next stored cursor", killed)
    member.launch()
    member.wait_until_serving()
    expect(scene.destination()["term"] == term, "a short loss of ZooKeeper led to an election")


def lose_quorum(scene: Scene, record: Record) -> None:
    """ZooKeeper loses its quorum for longer than the lease, and gets it back"""
    leader = record.before_fault()
    zookeeper = scene.rig.zookeeper
    first = zookeeper.leader()
    down = [first, next(member for member in zookeeper.members if member is not first)]
    for member in down:
        member.process.kill()
    scene.wait(lambda: not leader.holds_lease(scene.names[0]), "its lease to end", period=0.1)
    with scene.writer.paused():
        restored = record.now()
        scene.writer.alter()
    expect(not leader.holds_lease(scene.names[0]), "the leader served without a quorum")
    for member in down:
        member.launch()
    record.resumption("from the restart of ZooKeeper to the first new entry", restored)
    for member in zookeeper.members:
        member.wait_until_serving()


def kill_both_leaders(scene: Scene, record: Record) -> None:
    """kill -9 of the leader and of ZooKeeper's, at once"""
    leader = record.before_fault()
    member = scene.rig.zookeeper.leader()
    killed = record.now()
    leader.kill()
    member.process.kill()
    scene.writer.alter()
    record.takeover("from kill -9 of both leaders to the first new entry", killed)
    member.launch()
    member.wait_until_serving()
