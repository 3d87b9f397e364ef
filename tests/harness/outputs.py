"""The keys that define named outputs, and how to find one in a status."""

import json
from collections.abc import Mapping
from typing import Any

from harness.admin import output_keys
from harness.broker import Broker
from harness.process import wait_until
from harness.server import DESTINATION, Properties, Server

Status = dict[str, Any]


def named(outputs: Mapping[str, Properties]) -> dict[str, object]:
    """A destination's keys, from the short keys of each output."""
    return {k: v for name, keys in outputs.items() for k, v in output_keys(name, keys).items()}


def broker_output(broker: Broker, topic: str) -> dict[str, object]:
    """It publishes where `canal.serverMode` does with the broker's settings."""
    keys = broker.settings()
    kind, scheme, address_key = {
        "kafka": ("kafka", "kafka://", "kafka.bootstrap.servers"),
        "rabbitMQ": ("rabbitmq", "amqp://", "rabbitmq.host"),
        "pulsarMQ": ("pulsar", "", "pulsarmq.serverUrl"),
    }[str(keys.pop("canal.serverMode"))]
    url = f"{scheme}{keys.pop(address_key)}"
    return {"type": kind, "url": url, "topic": topic, **keys}


def consumer_in(destination: Status, name: str) -> Status:
    """An output, or a client by its id; empty if there is none."""
    return next((each for each in destination.get("consumers", []) if each["name"] == name), {})


def destination_of(server: Server, name: str = DESTINATION) -> Status:
    """From `status --json`, which exits with 1 while something is blocked."""
    result = server.command("status", "--json")
    if not result.stdout:
        raise ChildProcessError(f"status failed:\n{result.stderr}")
    listed = json.loads(result.stdout)["destinations"]
    return next((each for each in listed if each["name"] == name), {})


def wait_for_consumer(server: Server, name: str, **members: object) -> Status:
    """Waits until its status has these members, and returns it."""
    status: Status = {}

    def fits() -> bool:
        nonlocal status
        status = consumer_in(destination_of(server), name)
        return bool(status) and all(status.get(key) == value for key, value in members.items())

    try:
        wait_until(fits, f"{name} to have {members}")
    except TimeoutError as error:
        raise TimeoutError(f"{error}; it has {status}") from None
    return status
