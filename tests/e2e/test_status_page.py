"""What the console shows without the admin login, in headless Chromium."""

import copy
import re

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, chromium, overflows, pages, paste, wait_for_refresh
from harness.client import ids, password_hash
from harness.process import free_port

MARKUP = "<img src=x onerror=alert(1)>"
PORT = "canal.metrics.pull.port"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    with pages(browser) as make:
        yield make


def stage(page, name):
    return page.locator(".stage", has=page.get_by_text(name, exact=True))


def test_a_snapshot_that_is_refused_and_one_under_way(mysql, new_server, new_page, tmp_path):
    mysql.sql("INSERT INTO t VALUES " + ",".join(f"({n}, '')" for n in range(1000)))
    mysql.sql("ANALYZE TABLE t; SET GLOBAL binlog_row_image = MINIMAL")
    keys = {"filter.regex": rf"{mysql.database}\..*", "millrace.instance.snapshot": "initial"}
    server = new_server({PORT: (port := free_port())}).configure(mysql, keys).start()
    client = server.subscribe()
    page = new_page(port)
    page.goto("/status")
    command = page.get_by_text("millrace snapshot cancel")
    assert paste(command.inner_text(), server, tmp_path).returncode == 0
    mysql.sql("SET GLOBAL binlog_row_image = FULL")
    server.succeed("snapshot", "--tables", r".*\.t", "--rate", "10")
    client.read_after_refusals()
    client.rollback()
    client.read_to_id(5)
    expect(
        page.get_by_text(re.compile(r"loading: \d+ rows of about 1000, \d+ s left"))
    ).to_be_visible()


def test_a_cluster_through_a_failover(cluster, mysql, new_page):
    ports = free_port(), free_port()
    first, second = cluster.start_leader({PORT: ports[0]}), cluster.start_standby({PORT: ports[1]})
    leader, standby = new_page(ports[0]), new_page(ports[1])
    leader.goto("/")
    standby.goto("/status")
    client = first.subscribe()
    ddl = f"ALTER TABLE t COMMENT '{MARKUP}'"
    mysql.sql(f"{ddl}; INSERT INTO t VALUES (1, 'a row value')")
    client.read_to_id(1)
    acked = mysql.position()
    mysql.sql("INSERT INTO t VALUES (2, REPEAT('b', 100000))")
    client.read_to_id(2, ack=False)
    end = mysql.position()

    expect(leader.locator(".verdict")).to_contain_text("Data is flowing")
    expect(leader.locator("figure").first).to_contain_text(re.compile(r"peak 0\.[1-9]"))
    for name in ("source end", "read", "delivered"):
        expect(stage(leader, name)).to_contain_text(f"{end.file}:{end.offset}")
    for name in ("acked", "stored"):
        expect(stage(leader, name)).to_contain_text(f"{acked.file}:{acked.offset}−9")
    bars = [stage(leader, name).locator(".done").bounding_box() for name in ("acked", "read")]
    assert 0 < bars[0]["width"] < bars[1]["width"] / 2
    expect(leader.locator(".purge")).to_contain_text(re.compile(r"in \d+ d"))
    expect(leader.locator("#ddl code")).to_have_text([ddl])
    expect(leader.locator("img")).to_have_count(0)
    assert "a row value" not in leader.content()
    expect(standby.locator(".leader")).to_contain_text(first.address)
    expect(standby.locator("#nodes li", has_text="this node")).to_contain_text("stands by")
    expect(standby.locator(".consumer")).to_contain_text(f"stored {acked.file}:{acked.offset}")

    first.stop()
    expect(leader.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(standby.locator(".leader")).to_contain_text(second.address)
    expect(standby.locator("#failovers")).to_contain_text("leads, in term 2")
    first.launch()
    expect(leader.get_by_role("alert")).to_be_hidden()
    expect(leader.locator(".leader")).to_contain_text(second.address)


def test_the_command_shown_cures_a_block(mysql, new_server, new_page, tmp_path):
    name = '-it\'s $(touch x) `touch y` <img src=x> & "z"'
    port = free_port()
    server = new_server({PORT: port}).configure(mysql, name=name).start()
    server.subscribe(name=name)
    server.stop()
    mysql.end_dumps()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    mysql.purge_binlog()
    _, reason = server.configure(mysql, name="&first").launch().read_to_refusal(name)
    page = new_page(port, viewport=PHONE, color_scheme="dark")
    page.goto("/status")

    expect(page.locator(".verdict")).to_contain_text("1 of 2 destinations is stopped")
    expect(page.locator("summary h3")).to_have_text([name, "&first"])
    expect(page.locator(".problem h3")).to_contain_text("The binlog was purged")
    assert page.locator(".reason").inner_text() in reason
    expect(page.locator("img")).to_have_count(0)

    move, accept = page.locator(".command").all()
    move.click()
    with page.expect_response("**/api/status"):
        pass
    refusal = paste(page.evaluate("getSelection().toString()"), server, tmp_path)
    assert refusal.returncode != 0
    assert "--yes" in refusal.stdout + refusal.stderr
    assert paste(accept.inner_text(), server, tmp_path).returncode == 0
    assert list(tmp_path.iterdir()) == []
    mysql.sql("INSERT INTO t VALUES (2, 'b')")
    expect(page.locator(".problem")).to_have_count(0)
    assert ids(server.subscribe(name=name).read_to_id(2)) == [2]


def test_the_cure_for_unlogged_ddl_names_its_place(mysql, new_server, new_page, tmp_path):
    port = free_port()
    server = new_server({PORT: port}).configure(mysql).start()
    mysql.sql("SET sql_log_bin = 0; ALTER TABLE t RENAME COLUMN v TO w; SET sql_log_bin = 1")
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    server.read_to_refusal()
    page = new_page(port)
    page.goto("/status")
    expect(page.locator(".command")).to_contain_text("--at=")
    (tmp_path / "table.sql").write_text(mysql.sql("SHOW CREATE TABLE t")[0][1])
    cure = paste(page.locator(".command").inner_text() + " --yes", server, tmp_path)
    assert cure.returncode == 0, cure.stderr
    expect(page.locator(".problem.bad")).to_have_count(0)


def test_a_table_name_in_a_reason_stays_text(mysql, new_server, new_page, tmp_path):
    port = free_port()
    server = new_server({PORT: port}).configure(mysql).start()
    with mysql.connect(database=mysql.database) as session, session.cursor() as cursor:
        cursor.execute(f"CREATE TABLE `{MARKUP}` (id INT)")
        cursor.execute("SET sql_log_bin = 0")
        cursor.execute(f"ALTER TABLE `{MARKUP}` ADD v INT")
    mysql.sql(f"INSERT INTO `{MARKUP}` VALUES (1, 2)")
    server.read_to_refusal()
    page = new_page(port, viewport=PHONE)
    page.goto("/status")
    expect(page.locator(".reason")).to_contain_text(MARKUP)
    expect(page.locator("#ddl")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    (tmp_path / "table.sql").write_text(f"CREATE TABLE `{MARKUP}` (id INT, v INT)")
    cure = paste(page.locator(".command").inner_text(), server, tmp_path)
    assert cure.returncode == 0, cure.stderr
    expect(page.locator(".problem.bad")).to_have_count(0)


def test_it_answers_without_zookeeper(cluster, zookeeper, new_proxy, sever, new_page):
    port, proxy = free_port(), new_proxy(zookeeper.members[0].port)
    cluster.start_leader({PORT: port, "canal.zkServers": proxy.address + cluster.chroot})
    sever(proxy)
    page = new_page(port)
    page.goto("/status")
    expect(page.locator("#nodes")).to_contain_text("ZooKeeper is out of reach")
    expect(page.locator(".verdict.bad")).to_be_visible()
    expect(page.locator("summary h3")).to_have_text("example")


def test_a_client_that_has_died_is_not_shown_as_reading(mysql, new_server, new_page):
    port = free_port()
    client = new_server({PORT: port}).configure(mysql).start().subscribe()
    page = new_page(port)
    page.goto("/status")
    presence = page.locator(".presence")
    expect(presence).to_have_text(
        re.compile(r"^connected from 127\.0\.0\.1\D+\d+ · last request \d+ s ago$")
    )
    client.close()
    expect(page.locator(".consumer .state")).to_have_text("disconnected")
    expect(presence).to_have_text(re.compile(r"^not connected.* · last request \d+ s ago$"))
    expect(page.locator(".verdict.warn")).to_contain_text("has an absent consumer")

    page.get_by_role("link", name="example").click()
    expect(page.get_by_role("link", name="All destinations")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text("read-only")
    expect(page.get_by_role("button")).to_have_count(0)


def test_two_hundred_destinations(mysql, new_server, new_page):
    port = free_port()
    new_server({PORT: port}).configure(mysql).start().subscribe()
    page = new_page(port)
    status = page.request.get("/api/status").json()
    real = status["destinations"][0]
    status["destinations"] = [{**copy.deepcopy(real), "name": f"d{n}"} for n in range(200)]
    status["destinations"][70].update(state="blocked", cause="other", reason="it broke")
    stalled = status["destinations"][90]["consumers"][0]
    stalled.update(state="reading", secondsToPurge=5400, trend=[[status["time"], 0, 600]])
    stalled["stages"][2].update(lagBytes=1 << 20, lagSeconds=600)
    page.route("**/api/status", lambda route: route.fulfill(json=status))
    page.goto("/status")

    names = page.locator("summary h3")
    expect(names).to_have_count(200)
    assert names.all_inner_texts()[:4] == ["d70", "d90", "d0", "d1"]
    expect(page.locator("details[open] summary h3")).to_have_text(["d70"])
    expect(page.locator(".figure.bad")).to_have_text("Time to purge1 h 30 mind90")
    page.locator("[data-name=d90] summary").press("Enter")
    expect(page.locator("[data-name=d90] .consumer .state")).to_have_text("stalled")

    # A row keeps the focus while it moves to the top.
    page.get_by_role("link", name="d15", exact=True).focus()
    status["destinations"][15].update(state="blocked", cause="other", reason="it broke")
    expect(names.first).to_have_text("d15")
    expect(page.get_by_role("link", name="d15", exact=True)).to_be_focused()
    assert names.all_inner_texts()[:4] == ["d15", "d70", "d90", "d0"]

    assert not overflows(page)
    page.set_viewport_size(PHONE)
    page.keyboard.type("/blocked")
    expect(names).to_have_text(["d15", "d70"])
    wait_for_refresh(page)
    page.keyboard.type(" d7")
    expect(names).to_have_text(["d70"])


def test_the_page_and_its_data_need_the_login(mysql, new_server, new_page):
    port = free_port()
    keys = {PORT: port, "canal.user": "op", "canal.passwd": password_hash("right")}
    new_server(keys).configure(mysql).start()

    def log_in(user, password):
        return new_page(port, http_credentials={"username": user, "password": password})

    page = log_in("op", "right")
    assert page.goto("/status").status == 200
    expect(page.locator("summary h3")).to_have_text("example")
    for stranger in (new_page(port), log_in("op", "wrong"), log_in("other", "right")):
        for path in ("/status", "/api/status"):
            answer = stranger.request.get(path)
            assert answer.status == 401
            assert "example" not in answer.text()
