"""What an admin does in the console, in headless Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.admin import (
    ADMIN_PASSWORD,
    copy_keys,
    enable_admin,
    output_keys,
    source_keys,
    write_secret,
)
from harness.browser import PHONE, chromium, overflows, pages, paste, wait_for_refresh
from harness.client import ids, password_hash
from harness.mysql import PASSWORD, USER

MARKUP = "<img src=x onerror=alert(1)>"
EXAMPLE = "/destinations/example"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    with pages(browser) as make:
        yield make


@pytest.fixture
def api(server):
    """That of `server`, which runs with the secret `db` and no destination."""
    api = enable_admin(server)
    server.launch()
    api.wait_until_up()
    return api


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def box(scope, label):
    """The visible field with that label."""
    return scope.get_by_label(label, exact=True).filter(visible=True)


def fill(scope, **values):
    for label, value in values.items():
        box(scope, label.replace("_", " ")).fill(value)


def error_at(scope, label):
    return box(scope, label).locator("xpath=ancestor::*[@data-key]").get_by_role("alert")


def add_key(scope, key, value):
    more = scope.locator(".more").filter(visible=True)
    if more.get_attribute("open") is None:
        more.get_by_text("Other settings").click()
    press(more, "Add a key")
    box(more, "Key").last.fill(key)
    box(more, "Value").last.fill(value)


def dialog(page):
    """The topmost."""
    return page.get_by_role("dialog").last


def finish(page, name):
    """Presses a dialog's button, and waits until no dialog is left."""
    press(dialog(page), name)
    expect(page.locator("dialog")).to_have_count(0)


def consumer(page, title):
    return page.get_by_role("region", name=title, exact=True)


def heading(page):
    return page.get_by_role("group", name="Destination")


def sign_in(page, route=EXAMPLE):
    page.goto(f"/status#{route}")
    press(page, "Sign in")
    page.keyboard.type(ADMIN_PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page


def deploy_copy(api, mysql, target):
    api.deploy({**source_keys(mysql, mysql.database), **output_keys("copy", copy_keys(target))})
    api.catch_up("copy")
    target.sql(f"USE {mysql.database}")


def test_a_first_time_user_fills_a_copy(mysql, target, server, new_page):
    odd = f"a,b ${{c}} {MARKUP}"
    with mysql.connect(database=mysql.database) as session, session.cursor() as cursor:
        cursor.execute(f"CREATE TABLE `{odd}` (id INT PRIMARY KEY)")
    mysql.sql("CREATE TABLE unwanted (id INT PRIMARY KEY)")
    mysql.sql("INSERT INTO t VALUES " + ",".join(f"({n}, '')" for n in range(5000)))
    mysql.sql("ANALYZE TABLE t")
    url = copy_keys(target)["url"]
    api = enable_admin(server, secrets={})
    server.launch()
    api.wait_until_up()
    page = new_page(api.port)
    page.goto("/status")

    press(page, "Add a source")
    fill(page, Admin_password="wrong")
    press(dialog(page), "Sign in")
    expect(error_at(page, "Admin password")).to_have_text("That is not the admin password.")
    fill(page, Admin_password=ADMIN_PASSWORD)
    finish(page, "Sign in")

    fill(page, Name="shop", Address="127.0.0.1:port", User=USER, Password="wrong")
    press(page, "Check the source")
    expect(error_at(page, "Address")).to_contain_text("canal.instance.master.address")
    expect(box(page, "Address")).to_be_focused()
    fill(page, Address=mysql.address)
    press(page, "Check the source")
    expect(page.get_by_role("status")).to_contain_text("Access denied")
    press(page, "Back")
    fill(page, Password=PASSWORD)
    press(page, "Check the source")
    expect(page.get_by_role("status")).to_contain_text("All checks passed")

    press(page, "Pick tables")
    page.get_by_role("searchbox").fill(f"{mysql.database}.")
    box(page, mysql.database).check()
    box(page, "unwanted").uncheck()
    expect(box(page, odd)).to_be_checked()
    press(page, "Choose an output")
    fill(page, URL="db2", Password=PASSWORD)
    add_key(page, "snapshot.rate", "100")
    press(page, "Check everything")
    expect(error_at(page, "URL")).to_contain_text("millrace.output.copy.url")
    fill(page, URL=url)
    press(page, "Check everything")
    expect(page.get_by_role("status")).to_contain_text("All checks passed")
    assert api.get("/destinations")["destinations"] == []
    press(page, "Create")

    copy = consumer(page, "copy")
    expect(copy.locator(".snapshot")).to_contain_text(re.compile(r"Load [1-9]\d?% loading"))
    assert 0 < float(copy.get_by_role("progressbar").get_attribute("value")) < 1
    press(copy, "Pause load")
    press(copy, "Resume load")
    fill(page, Rows_a_second="0")
    finish(page, "Resume")
    expect(copy.locator(".snapshot")).to_contain_text("Load 100% done")
    press(copy, "Has it passed?")
    fill(page, Seconds_to_wait_for_it="60")
    press(page, "Ask")
    expect(dialog(page)).to_contain_text("Yes, it has passed")

    assert target.value(f"SELECT COUNT(*) FROM {mysql.database}.t") == 5000
    assert {name for (name,) in target.sql(f"SHOW TABLES IN {mysql.database}")} == {odd, "t"}
    assert api.get("/server")["secrets"]["names"] == ["shop-copy", "shop-source"]
    assert PASSWORD not in json.dumps(api.get("/destinations/shop/revisions"))
    expect(page.locator("img")).to_have_count(0)


def test_editing_settings_and_going_back(mysql, target, api, new_page):
    first = source_keys(mysql, mysql.database)
    api.deploy(first)
    page = sign_in(new_page(api.port, viewport=PHONE))
    press(page, "Add an output")
    fill(page, URL=copy_keys(target)["url"])
    page.get_by_label("Where the password comes from").select_option("${secret:db}")
    press(dialog(page), "Check")
    expect(dialog(page)).to_contain_text("All checks passed")
    assert not overflows(page)
    finish(page, "Add")
    press(consumer(page, "copy"), "Edit")
    expect(box(page, "URL")).to_have_value(copy_keys(target)["url"])
    box(page, "DDL that runs without approval").select_option("additive")
    finish(page, "Save")
    with_copy = {**first, **output_keys("copy", {**copy_keys(target), "ddl": "additive"})}
    assert api.get(EXAMPLE)["properties"] == with_copy

    page.get_by_role("link", name="Settings").click()
    press(page, "Edit settings")
    add_key(page, "canal.instance.gtidno", "true")
    box(page, "Comment").press_sequentially(MARKUP[:9])
    wait_for_refresh(page)
    page.keyboard.type(MARKUP[9:])
    press(page, "Save")
    expect(error_at(page, "Key")).to_contain_text("canal.instance.gtidon")
    fill(page, Key="canal.instance.gtidon")
    finish(page, "Save")
    expect(page.get_by_role("button", name="Edit settings")).to_be_focused()
    assert api.get(EXAMPLE)["properties"] == {**with_copy, "canal.instance.gtidon": "true"}

    press(page, "Edit settings")
    press(page, "Pick tables from a list")
    box(page, "Everything").check()
    theirs = api.patch(EXAMPLE, properties={"canal.instance.gtidon": "false"})["revision"]
    press(page, "Save")
    expect(dialog(page).get_by_role("alert")).to_contain_text(f"revision {theirs}")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Revisions").click()
    expect(page.get_by_role("region", name=f"Revision {theirs - 1}")).to_contain_text(MARKUP)
    press(page.get_by_role("region", name="Revision 1"), "Restore")
    expect(dialog(page).locator(".losses")).to_contain_text("The output copy stops")
    finish(page, "Restore")
    expect(page.locator(".revision").first).to_contain_text(f"Revision {theirs + 1}")
    assert api.get(EXAMPLE)["properties"] == first
    page.get_by_role("link", name="Consumers").click()
    expect(consumer(page, "copy").locator(".state")).to_have_text("leftover")


def test_pausing_and_removing(mysql, target, api, new_page):
    deploy_copy(api, mysql, target)
    page = sign_in(new_page(api.port))
    copy = consumer(page, "copy")
    for scope, path in ((copy, f"{EXAMPLE}/outputs/copy"), (heading(page), EXAMPLE)):
        press(scope, "Check")
        expect(dialog(page)).to_contain_text("All checks passed")
        finish(page, "Close")
        press(scope, "Pause")
        expect(scope.locator(".state")).to_have_text("paused")
        assert api.get(path)["state"] == "paused"
        expect(scope.get_by_role("button", name="Resume")).to_be_focused()
        page.keyboard.press("Enter")
        expect(scope.locator(".state.good")).to_be_visible()

    expect(page.locator("#changes")).to_contain_text("resume")

    press(copy, "Remove")
    expect(dialog(page).locator(".losses")).to_contain_text("The cursor of output copy")
    page.keyboard.press("Enter")  # The focus starts on Cancel.
    expect(page.locator("dialog")).to_have_count(0)
    assert len(api.get(f"{EXAMPLE}/outputs")["outputs"]) == 1
    press(copy, "Remove")
    finish(page, "Remove")
    expect(copy).to_have_count(0)

    press(heading(page), "Remove")
    fill(page, Type_example_to_confirm="other")
    press(dialog(page), "Remove")
    expect(dialog(page).get_by_role("alert")).to_have_text("That is not its name.")
    fill(page, Type_example_to_confirm="example")
    finish(page, "Remove")
    expect(page.get_by_text("No destinations yet")).to_be_visible()
    assert api.get("/destinations")["destinations"] == []


def test_deciding_on_held_statements_and_refused_rows(
    mysql, target, server, api, new_page, tmp_path
):
    mysql.sql("ALTER TABLE t ADD a INT, ADD b INT")
    deploy_copy(api, mysql, target)
    page = sign_in(new_page(api.port))
    copy = consumer(page, "copy")
    for column, decision in (("a", "Approve"), ("b", "Skip")):
        mysql.sql(statement := f"ALTER TABLE t DROP {column}, COMMENT '{MARKUP}'")
        held = copy.locator(".item", has_text=f"DROP {column}")
        expect(held).to_be_visible()
        assert statement in paste(page.locator(".command").inner_text(), server, tmp_path).stdout
        press(held, decision)
        expect(dialog(page)).to_contain_text(statement)
        finish(page, decision)
    api.catch_up("copy")
    assert [row[0] for row in target.sql("SHOW COLUMNS FROM t")] == ["id", "v", "b"]

    target.sql("ALTER TABLE t ADD CONSTRAINT picky CHECK (v <> 'bad')")
    mysql.sql("INSERT INTO t VALUES (71, 'bad'); INSERT INTO t VALUES (72, 'bad')")
    for count in (1, 2):  # Two workers meet the rows, so either may come first.
        press(copy, "Set aside")
        expect(dialog(page)).to_contain_text("picky")
        finish(page, "Set aside")
        expect(copy.get_by_role("button", name="Give up")).to_have_count(count)
    expect(copy.locator(".state")).to_have_text("rows aside")
    press(copy.locator(".item", has=page.locator("code", has_text=re.compile(" .*72"))), "Give up")
    expect(dialog(page).locator(".losses")).to_contain_text("for good")
    finish(page, "Give up")
    target.sql("ALTER TABLE t DROP CONSTRAINT picky")
    press(copy, "Retry all")
    expect(copy.locator(".decision")).to_have_count(0)
    api.catch_up("copy")
    assert target.sql("SELECT id FROM t") == [(71,)]
    expect(page.locator("img")).to_have_count(0)


def test_steering_a_client_of_a_destination_from_files(mysql, server, new_page):
    server.configure(mysql, {"filter.regex": rf"{mysql.database}\..*"})
    api = enable_admin(server)
    client = server.start().subscribe()
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    page = sign_in(new_page(api.port))
    own = consumer(page, "Client 1001")
    expect(own).to_be_visible()
    expect(page.get_by_role("button", name="Add an output")).to_have_count(0)
    client.close()

    press(own, "Move cursor")
    fill(page, Move_to="nowhere")
    press(page, "Preview the move")
    expect(error_at(page, "Move to")).to_contain_text("nowhere")
    before = server.cursor()
    fill(page, Move_to="now")
    press(page, "Preview the move")
    expect(dialog(page).locator(".losses")).to_contain_text("skips")
    assert server.cursor() == before
    finish(page, "Skip and move")
    server.wait_for_cursor(mysql.position())

    press(own, "Move cursor")
    fill(page, Move_to="previous")
    press(page, "Preview the move")
    expect(dialog(page)).to_contain_text("No change is skipped.")
    finish(page, "Move")
    client = server.subscribe()
    assert ids(client.read_to_id(1)) == [1]
    client.close()

    press(own, "Load tables")
    box(page, "t").check()
    finish(page, "Load")
    press(own, "Cancel load")
    finish(page, "Cancel the load")
    expect(own.locator(".snapshot")).to_contain_text("cancelled")
    press(own, "Remove")
    finish(page, "Remove")
    expect(own).to_have_count(0)

    page.get_by_role("link", name="Settings").click()
    expect(page.locator(".properties")).to_contain_text(mysql.address)
    assert PASSWORD not in page.content()
    expect(page.get_by_role("button", name="Edit settings")).to_have_count(0)


def test_secrets_and_a_login_that_ends(server, new_page):
    api = enable_admin(server)
    server.add_keys({"canal.user": "op", "canal.passwd": password_hash("right")})
    server.launch()
    api.wait_until_up()
    page = new_page(api.port, http_credentials={"username": "op", "password": "right"})
    sign_in(page, "/server")
    press(page, "Replace")
    fill(page, Value="second")
    finish(page, "Replace")
    assert (server.conf / "secrets" / "db").read_text().strip() == "second"
    with page.expect_download() as download:
        press(page, "Download its description")
    assert json.loads(download.value.path().read_text()) == api.get("/openapi.json")

    press(page, "Add a secret")
    fill(page, Name="token", Value="third")
    (server.conf / "admin-password").write_text("änother\n", "utf-8")
    fill(page, Admin_password="änother")
    press(dialog(page), "Sign in")
    expect(page.locator("dialog")).to_have_count(1)
    finish(page, "Store")
    expect(page.get_by_text("${secret:token}")).to_be_visible()

    press(page, "Sign out")
    expect(page.get_by_text("${secret:token}")).to_have_count(0)


def test_a_cluster_from_any_node(cluster, mysql, new_server, new_page):
    shared = {f"canal.instance.{key}": value for key, value in cluster.tsdb.settings().items()}
    nodes = [new_server({"canal.zkServers": cluster.zk_servers, **shared}) for _ in range(2)]
    apis = [enable_admin(node, secrets={}) for node in nodes]
    for node, api in zip(nodes, apis, strict=True):
        node.launch()
        api.wait_until_up()
    page = sign_in(new_page(apis[0].port), "/new")

    fill(page, Name="example", Address=mysql.address, User=USER)
    expect(page.locator("input[type=password]")).to_have_count(0)
    expect(page.get_by_text("on each node").first).to_contain_text(str(nodes[0].conf / "secrets"))
    for node in nodes:
        write_secret(node, "db", PASSWORD)
    press(page, "Look again")
    box(page, "Password").select_option("${secret:db}")
    press(page, "Check the source")
    press(page, "Pick tables")
    box(page, mysql.database).check()
    press(page, "Choose an output")
    page.get_by_role("radio", name="None").check()
    press(page, "Check everything")
    press(page, "Create")

    old = apis[1].wait_for(EXAMPLE, state="serving")["leader"]
    [new] = [node.address for node in nodes if node.address != old]
    expect(page.locator(".about")).to_contain_text(f"Leader {old}")
    press(page, "Switch over")
    box(page, "New leader").select_option(new)
    finish(page, "Switch over")
    expect(page.locator(".about")).to_contain_text(f"Leader {new}")
    assert apis[1].get(EXAMPLE)["leader"] == new
