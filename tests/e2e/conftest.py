"""Fixtures of the end-to-end tests. The tests of one file share their MySQL servers."""

import contextlib
import itertools
import os
import socket

import pytest
from admin_node import CANARY

from harness.admin import ADMIN_PASSWORD, copy_keys, enable_admin, output_keys, source_keys
from harness.applier import Applier
from harness.mariadb import SERIES
from harness.mysql import DEFAULT_VERSION, PASSWORD, MySql
from harness.nodes import Nodes
from harness.process import scratch_folder
from harness.proxy import Proxy
from harness.replicas import Member
from harness.server import SANITIZER_OPTIONS, Server
from harness.zookeeper import ZooKeeper

_database_numbers = itertools.count(1)


def _fail_on_reports(folder):
    reports = []
    for file in folder.iterdir():
        reports.append(file.read_text(errors="replace"))
        file.unlink()
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session")
def sanitizer_folder():
    """Programs that were built with a sanitizer write their reports here, and not to their logs."""
    folder = scratch_folder("sanitizers")
    for name in SANITIZER_OPTIONS:
        os.environ[name] = f"{os.environ.get(name, '')} log_path={folder}/report"
    yield folder
    _fail_on_reports(folder)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_folder):
    """Fails the test for a report of any process, even one that the test has killed."""
    yield
    _fail_on_reports(sanitizer_folder)


@pytest.fixture(scope="module")
def shared_mysql():
    """Gives the file's one server for the arguments of MySql, started at the first request."""
    servers = {}
    with contextlib.ExitStack() as stack:

        def get(version=DEFAULT_VERSION, *options, gtids=True):
            key = (version, options, gtids)
            if key not in servers:
                servers[key] = stack.enter_context(MySql(version, *options, gtids=gtids))
            return servers[key]

        yield get


def _use_new_database(mysql):
    mysql.database = f"db{next(_database_numbers)}"
    mysql.sql(
        f"CREATE DATABASE {mysql.database}; USE {mysql.database};"
        "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)"
    )
    return mysql


@pytest.fixture
def source(shared_mysql):
    """Like shared_mysql, with root's session in a new `.database` that has a table t (id, v)."""
    return lambda *arguments, **options: _use_new_database(shared_mysql(*arguments, **options))


@pytest.fixture
def mysql(source):
    """The usual source: the default version, with GTIDs."""
    return source()


@pytest.fixture(params=[True, False], ids=["gtid", "file"])
def either_mysql(request, source):
    """Runs the test with GTIDs and without."""
    return source(gtids=request.param)


def pytest_generate_tests(metafunc):
    """The suites about MariaDB run on each of its series, and the others on the first."""
    if "mariadb_series" in metafunc.fixturenames and "mariadb" in metafunc.module.__name__:
        metafunc.parametrize("mariadb_series", SERIES, indirect=True, scope="module")


@pytest.fixture(scope="module")
def mariadb_series(request):
    return getattr(request, "param", "10.11")


@pytest.fixture(scope="module")
def shared_mariadb(mariadb_series):
    with SERIES[mariadb_series]() as mariadb:
        yield mariadb


@pytest.fixture
def mariadb(shared_mariadb):
    """Like `mysql`."""
    return _use_new_database(shared_mariadb)


@pytest.fixture
def new_mariadb(mariadb_series):
    """Makes servers of the test's own, with the arguments of MariaDb."""
    with contextlib.ExitStack() as stack:
        yield lambda *options: stack.enter_context(SERIES[mariadb_series](*options))


@pytest.fixture
def new_server():
    """Makes servers. Afterwards none may have crashed or logged the source's password."""
    servers = []

    def make(properties=None):
        servers.append(Server(properties))
        return servers[-1]

    yield make
    for server in servers:
        print(server.log)
        crashes = server.crashes()
        server.close()
        assert not crashes
        assert PASSWORD not in server.log


@pytest.fixture
def server(new_server):
    """A server that is neither configured nor started."""
    return new_server()


@pytest.fixture
def new_proxy():
    """Makes proxies, with the arguments of Proxy."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Proxy(*arguments))


@pytest.fixture
def sever():
    """Cuts a proxy's links and refuses new ones. Returns a function that undoes it."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))

        def cut(proxy):
            port, proxy.target_port = proxy.target_port, deaf.getsockname()[1]
            proxy.cut()
            return lambda: setattr(proxy, "target_port", port)

        yield cut


@pytest.fixture(scope="module")
def zookeeper():
    with ZooKeeper() as ensemble:
        yield ensemble


@pytest.fixture
def new_cluster(zookeeper, new_server):
    """Makes clusters that have no node yet, each for a source and below a chroot of its own."""
    with zookeeper.client() as keeper:
        yield lambda mysql: Nodes(zookeeper.hosts, keeper, mysql, new_server)


@pytest.fixture
def cluster(new_cluster, mysql):
    return new_cluster(mysql)


@pytest.fixture
def replica_set(shared_mysql, new_proxy, sever):
    """Makes a primary and read-only replicas, with new binlogs and a database as `mysql` has."""

    def make(size=2, gtids=True):
        servers = [
            shared_mysql(DEFAULT_VERSION, f"--report-host=member{number}", gtids=gtids)
            for number in range(size)
        ]
        for each in servers:
            each.promote()
        for each in servers:
            each.end_dumps()
            each.sql("SET TIMESTAMP = DEFAULT")
            each.reset_binlog()
        primary, *replicas = servers
        for replica in replicas:
            replica.sql("SET GLOBAL read_only = ON")
            (replica.follow if gtids else replica.follow_by_file)(primary)
        _use_new_database(primary)
        for replica in replicas:
            replica.catch_up_by_file(primary)
            replica.sql(f"USE {primary.database}")
        return [Member(each, new_proxy(each.port), sever) for each in servers]

    return make


@pytest.fixture
def new_target(shared_mysql):
    """Gives the file's one target of a version, without an applier's records."""

    def get(version=DEFAULT_VERSION, *options):
        durable = "--innodb-flush-log-at-trx-commit=1"
        target = shared_mysql(version, durable, "--default-time-zone=+05:45", *options, gtids=False)
        target.sql("DROP DATABASE IF EXISTS millrace_apply")
        return target

    return get


@pytest.fixture
def target(new_target):
    return new_target()


@pytest.fixture
def new_applier():
    """Makes appliers, with the arguments of Applier. None may have logged its password."""
    appliers = []

    def make(*arguments, **options):
        appliers.append(Applier(*arguments, **options))
        return appliers[-1]

    yield make
    for applier in appliers:
        applier.close()
        print(applier.log)
    assert not any(PASSWORD in applier.log for applier in appliers)


@pytest.fixture
def follow(server, target, new_applier):
    """Starts the server and an applier on a source, and gives `target` its database and table t."""

    def start(mysql, *options, keys=None, address=""):
        target.sql(
            f"CREATE DATABASE {mysql.database}; USE {mysql.database};"
            "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT)"
        )
        server.configure(mysql, keys).start()
        # The source still has the tables of earlier tests.
        options = ("--allow-empty-target", *options)
        return new_applier(server, target, *options, address=address).start()

    return start


@pytest.fixture
def start_api(server):
    """Starts `server` with the API and further keys."""

    def launch(keys=None, env=None):
        server.add_keys(keys or {})
        api = enable_admin(server)
        server.launch(env=env)
        api.wait_until_up()
        return api

    yield launch
    assert ADMIN_PASSWORD not in server.log
    assert CANARY not in server.log


@pytest.fixture
def api(start_api):
    return start_api()


@pytest.fixture
def keys(mysql):
    """The admin API's keys for the source `mysql`."""
    return source_keys(mysql, mysql.database)


@pytest.fixture
def copied(api, keys, mysql, target):
    """Deploys `example` with the output `copy`. Returns a function that lists the copy's ids."""
    api.deploy({**keys, **output_keys("copy", copy_keys(target))})
    api.catch_up("copy")
    return lambda: [row[0] for row in target.sql(f"SELECT id FROM {mysql.database}.t ORDER BY id")]
