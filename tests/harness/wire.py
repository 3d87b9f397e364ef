"""The classes and constants of proto/*.proto, generated when this module is imported."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from harness.paths import ROOT
from harness.process import run, scratch_folder


def _compile() -> descriptor_pool.DescriptorPool:
    output = scratch_folder("proto") / "descriptors"
    run(["protoc", f"-o{output}", "proto/packet.proto", "proto/entry.proto"], cwd=ROOT)
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file:
        pool.Add(file)
    return pool


_pool = _compile()


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"millrace.wire.{name}"))


def enum_name(enum: str, number: int) -> str:
    return str(_pool.FindEnumTypeByName(f"millrace.wire.{enum}").values_by_number[number].name)


Ack = _message("Ack")
BatchReference = _message("BatchReference")
ClientAuth = _message("ClientAuth")
Entry = _message("Entry")
Get = _message("Get")
Handshake = _message("Handshake")
Messages = _message("Messages")
Packet = _message("Packet")
RowChange = _message("RowChange")
Subscription = _message("Subscription")
