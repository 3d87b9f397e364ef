"""The image, the .deb and `cmake --install`, each with the program that is already built."""

import contextlib
import os
import re
import shlex
from pathlib import Path

import pytest

from harness.client import Client, rows
from harness.images import Store
from harness.mysql import PASSWORD, USER
from harness.paths import BUILD, ROOT
from harness.process import Process, run, scratch_folder
from harness.server import environment, write_properties

UNIT = "usr/lib/systemd/system/millrace.service"
INSTALL = "DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends"


@pytest.fixture(scope="module")
def package():
    """The folder of the .deb."""
    folder = scratch_folder("package")
    run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder])
    return folder


@pytest.fixture(scope="module")
def store():
    return Store()


@pytest.fixture(scope="module")
def image(store, package):
    """The runtime stage. Its base has only what the .deb's dependencies bring."""
    options = f"--build-arg=BASE={store.base}", f"--build-context=package={package}"
    store.build("millrace", ROOT, *options)
    return store.config("millrace")


@pytest.fixture(scope="module")
def container(store, image):
    return store.container("millrace")


@pytest.fixture(scope="module")
def debian(store, package):
    """A system with systemd's programs, on which the .deb was then installed."""
    name = store.container(store.base)
    script = f"apt-get update -qq; {INSTALL} systemd; {INSTALL} /mnt/*.deb"
    store.shell(name, script, f"--volume={package}:/mnt:ro")
    return name


@contextlib.contextmanager
def serving(command):
    """Gives the process and the address that it listens on."""
    process = Process(command, environment())
    try:
        yield process, wait_for_log(process, r"listening on (\S+:\d+)")[1]
    finally:
        process.kill()
        print(process.log)


def wait_for_log(process, pattern):
    return process.wait_for(lambda: re.search(pattern, process.log), f"the log showed {pattern!r}")


def keys_for(mysql):
    return {
        "canal.port": 0,
        "canal.metrics.pull.port": 0,
        "canal.instance.master.address": mysql.address,
        "canal.instance.dbUsername": USER,
        "canal.instance.dbPassword": PASSWORD,
    }


@contextlib.contextmanager
def subscribed(command, destination="example"):
    with serving(command) as (process, address):
        host, port = address.split(":")
        assert host == "127.0.0.1"
        wait_for_log(process, rf"\[{destination}\] started; ")
        with contextlib.closing(Client(int(port), destination, 1001)) as client:
            client.login()
            client.subscribe("")
            yield client


def assert_streams(mysql, client):
    mysql.sql("INSERT INTO t VALUES (1, 'a')")
    assert rows(client.read_to_id(1)) == [{"id": "1", "v": "a"}]


def default_command(image):
    return image["Entrypoint"] + image["Cmd"]


def test_the_image_has_what_the_helm_chart_expects(store, image, container):
    assert image["Entrypoint"] == ["millrace"]
    assert image["Cmd"] == ["serve", "--conf", "/etc/millrace"]
    assert image["User"] == "65532:65532"
    assert set(image["ExposedPorts"]) == {"11111/tcp", "11112/tcp"}
    script = (
        "test -s /etc/ssl/certs/ca-certificates.crt; test -s /usr/share/zoneinfo/Asia/Shanghai;"
        "id -u; command -v millrace; find /etc/millrace /var/lib/millrace -writable"
    )
    assert store.shell(container, script).split() == [
        "65532",
        "/usr/bin/millrace",
        "/var/lib/millrace",
    ]


def test_the_image_streams_by_canals_variables_and_resumes_from_its_volume(
    store, image, container, mysql
):
    volume = scratch_folder("volume")
    os.chown(volume, 65532, 65532)
    keys = {**keys_for(mysql), "canal.ip": "127.0.0.1", "canal.destinations": "shop"}
    options = [f"--env={key}={value}" for key, value in keys.items()]
    options.append(f"--volume={volume}:/var/lib/millrace")
    command = store.command(container, default_command(image), *options)

    with subscribed(command, "shop") as client:
        assert_streams(mysql, client)
    assert (volume / "shop" / "meta.dat").stat().st_uid == 65532

    mysql.sql("INSERT INTO t VALUES (2, 'while it was down')")
    with subscribed(command, "shop") as client:
        assert rows(client.read_to_id(2))[-1] == {"id": "2", "v": "while it was down"}


@pytest.mark.parametrize(
    ("options", "hosts"),
    [
        ([], {"127.0.0.1"}),
        ([f"--env=canal.passwd={'A' * 40}"], {"*", "0.0.0.0"}),
        (["--env=canal.ip=0.0.0.0"], {"0.0.0.0"}),
    ],
    ids=["default", "password", "told"],
)
def test_the_image_listens_to_its_network_only_with_a_password_or_when_told(
    store, image, container, options, hosts
):
    command = ["unshare", "--net", *store.command(container, default_command(image), *options)]
    with serving(command) as (process, _):
        sockets = run(["nsenter", f"--target={process.pid}", "--net", "ss", "-Hltn"]).stdout
    addresses = {line.split()[3] for line in sockets.splitlines()}
    assert addresses in ({f"{host}:11111", f"{host}:11112"} for host in hosts)


def test_the_unit_is_valid_and_confined(store, debian):
    # Unknown keys are only warned of, with exit code 0.
    assert store.shell(debian, f"systemd-analyze verify /{UNIT}") == ""
    store.shell(debian, f"systemd-analyze security --offline=true --threshold=20 /{UNIT}")


def test_the_deb_makes_a_system_user_with_private_folders(store, debian):
    assert 0 < int(store.shell(debian, "id -u millrace")) < 1000
    modes = store.shell(debian, "stat -c '%U:%G %a' /etc/millrace /var/lib/millrace")
    assert modes.splitlines() == ["root:millrace 750", "millrace:millrace 750"]


def test_the_units_command_streams_by_a_conf_file_that_outlives_an_upgrade(
    store, debian, package, mysql
):
    root = Path(store.buildah("mount", debian))
    with (root / "etc/millrace/canal.properties").open("a") as conf:
        conf.writelines(f"{key} = {value}\n" for key, value in keys_for(mysql).items())
    store.shell(debian, "dpkg --install /mnt/*.deb", f"--volume={package}:/mnt:ro")

    unit = dict(re.findall(r"^(\w+)=(.*)", (root / UNIT).read_text(), re.MULTILINE))
    command = store.command(debian, shlex.split(unit["ExecStart"]), f"--user={unit['User']}")
    with subscribed(command) as client:
        assert_streams(mysql, client)
    assert (root / "var/lib" / unit["StateDirectory"] / "example/meta.dat").is_file()


def test_cmake_installs_below_its_prefix_a_program_that_streams(mysql):
    stage, conf = scratch_folder("stage"), scratch_folder("conf")
    run(["env", f"DESTDIR={stage}", "cmake", "--install", BUILD, "--prefix", "/opt/millrace"])
    assert [each.name for each in stage.iterdir()] == ["opt"]
    prefix = stage / "opt/millrace"
    assert "Apache License" in (prefix / "share/doc/millrace/LICENSE").read_text()

    write_properties(conf / "canal.properties", keys_for(mysql))
    command = ["env", f"--chdir={stage}", prefix / "bin/millrace", "serve", "--conf", conf]
    with subscribed(command) as client:
        assert_streams(mysql, client)
