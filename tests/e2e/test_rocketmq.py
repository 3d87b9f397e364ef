"""There is no RocketMQ adapter, so that mode is refused."""

REFUSAL = "canal.serverMode = rocketMQ is not supported"
KEYS = {"canal.serverMode": "rocketMQ", "canal.mq.topic": "changes"}


def test_check_names_the_mode(mysql, new_server):
    result = new_server(KEYS).configure(mysql).command("check")
    assert result.returncode != 0
    assert REFUSAL in result.stdout


def test_the_destination_does_not_start(mysql, new_server):
    server = new_server(KEYS).configure(mysql)
    result = server.command("serve")
    assert result.returncode != 0
    assert REFUSAL in result.stderr
    assert not server.meta_file().exists()
