"""Canal's Java client, and the Python and Go ones, drive the programs in tests/clients."""

import pytest

from harness.client import password_hash
from harness.paths import CACHE, ROOT
from harness.process import run

SOURCES = ROOT / "tests" / "clients"
INSTALLED = CACHE / "clients"
COMMANDS = {
    "java": [
        *("java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8"),
        *("-cp", INSTALLED / "java" / "*", SOURCES / "java" / "Consumer.java"),
    ],
    "python": [INSTALLED / "python/bin/python", "-Xutf8", SOURCES / "python" / "consumer.py"],
    "go": [INSTALLED / "go" / "consumer"],
}
ACCOUNT = {"canal.user": "app", "canal.passwd": password_hash("right")}
BATCH = [
    "TRANSACTIONBEGIN",
    "INSERT t -> id=1 v=é🙂",
    "UPDATE t id=1 v=é🙂 -> id=1 v=NULL",
    "DELETE t id=1 v=NULL ->",
    "TRANSACTIONEND",
]


# The Python client sends its password unscrambled, so it only works with none set.
@pytest.mark.parametrize(
    ("language", "account"), [("java", ACCOUNT), ("go", ACCOUNT), ("python", {})]
)
def test_subscribe_get_rollback_and_ack(mysql, new_server, language, account):
    mysql.sql("CREATE TABLE u LIKE t")
    server = new_server(account).configure(mysql).start()
    mysql.sql(
        "BEGIN; INSERT INTO t VALUES (1, 'é🙂'); INSERT INTO u VALUES (2, 'filtered');"
        "UPDATE t SET v = NULL; DELETE FROM t; COMMIT"
    )
    output = run([*COMMANDS[language], str(server.port), r".*\.t", "app", "right"]).stdout
    said = [line.removeprefix("> ") for line in output.splitlines() if line.startswith("> ")]
    assert said == [*BATCH, *BATCH, "left 0"]
    server.wait_for_cursor(mysql.position())


def test_the_java_client_is_told_of_a_wrong_password(mysql, new_server):
    server = new_server(ACCOUNT).configure(mysql).start()
    result = run([*COMMANDS["java"], str(server.port), "", "app", "wrong"], check=False)
    assert result.returncode == 1
    assert "auth failed for user" in result.stderr
