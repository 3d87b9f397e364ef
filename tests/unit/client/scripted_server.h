#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include "base/byte_reader.h"
#include "base/files.h"
#include "proto/packet.pb.h"
#include "tests/unit/client/entries.h"
#include "tests/unit/client/eventually.h"

namespace millrace::client {

// A loopback server that answers as Canal does, step by step on the test's thread. It throws at
// whatever it does not expect.
class ScriptedServer {
 public:
  using Packet = wire::Packet;

  ScriptedServer() : listener_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const timeval patience{kPatience.count(), 0};  // Accepted sockets inherit it.
    Require(
        ::setsockopt(listener_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
            ::bind(listener_.get(), generic, size) == 0 && ::listen(listener_.get(), 8) == 0 &&
            ::getsockname(listener_.get(), generic, &size) == 0,
        "a port");
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  const std::string& address() const { return address_; }

  wire::ClientAuth AcceptLogin() {
    link_ = FileDescriptor(::accept(listener_.get(), nullptr, nullptr));
    Require(static_cast<bool>(link_), "a connection");
    acks.clear();
    wire::Handshake handshake;
    handshake.set_seeds(kSeed);
    Send(Packet::HANDSHAKE, handshake);
    wire::ClientAuth login;
    Require(login.ParseFromString(Expect(Packet::CLIENTAUTHENTICATION).body()), "a login");
    return login;
  }

  // Up to the subscription, which it leaves unanswered.
  void AcceptSubscription() {
    AcceptLogin();
    Answer();
    Expect(Packet::CLIENTROLLBACK);
    Expect(Packet::SUBSCRIPTION);
  }

  void Accept() {
    AcceptSubscription();
    Answer();
    Expect(Packet::CLIENTROLLBACK);
  }

  void Answer(const std::string& error = "") {
    wire::Ack ack;
    if (!error.empty()) {
      ack.set_error_code(400);
      ack.set_error_message(error);
    }
    Send(Packet::ACK, ack);
  }

  void AnswerAsMillrace(const std::vector<std::string>& filter) {
    wire::Ack ack;
    ack.set_extended(true);
    for (const std::string& list : filter) ack.add_filter(list);
    Send(Packet::ACK, ack);
  }

  void AwaitGet() {
    while (Next() != Packet::GET) Require(static_cast<bool>(link_), "a get");
  }

  void SendBatch(int64_t id, const Entries& entries) {
    wire::Messages batch;
    batch.set_batch_id(id);
    for (const std::string& entry : entries) batch.add_messages(entry);
    Send(Packet::MESSAGES, batch);
  }

  void Serve(int64_t id, const Entries& entries) {
    AwaitGet();
    SendBatch(id, entries);
  }

  // These two answer gets with nothing.
  void AwaitAcks(size_t count) {
    while (acks.size() < count) {
      Require(static_cast<bool>(link_), "an ack");
      if (Next() == Packet::GET) SendBatch(-1, {});
    }
  }
  void AwaitClose() {
    while (link_) {
      if (Next() == Packet::GET) SendBatch(-1, {});
    }
  }

  // The next request's type; UNSPECIFIED if the client has closed.
  Packet::Type Next() {
    const Packet packet = Read();
    if (wire::BatchReference ack; packet.type() == Packet::CLIENTACK) {
      Require(ack.ParseFromString(packet.body()), "a batch id");
      acks.push_back(ack.batch_id());
    }
    return packet.type();
  }

  void Close() { link_ = FileDescriptor(); }

  static constexpr const char* kSeed = "\xf7\x24\xa2\xf7\x6f\x24\x15\x74";  // Of the transcript.
  std::vector<int64_t> acks;                                                // Of this connection.

 private:
  static void Require(bool holds, const std::string& what) {
    if (!holds) throw std::runtime_error("the scripted server expected " + what);
  }

  Packet Read() {
    Packet packet;
    std::string bytes(4, '\0');
    if (ReadUpTo(link_, bytes.data(), 4, address_) < 4) {
      Close();
      return packet;
    }
    bytes.resize(ByteReader(bytes).BigEndian(4));
    ReadUpTo(link_, bytes.data(), bytes.size(), address_);
    Require(packet.ParseFromString(bytes), "a packet");
    return packet;
  }

  Packet Expect(Packet::Type type) {
    Packet packet = Read();
    Require(packet.type() == type, Packet::Type_Name(type));
    return packet;
  }

  void Send(Packet::Type type, const google::protobuf::MessageLite& body) {
    Packet packet;
    packet.set_type(type);
    packet.set_body(body.SerializeAsString());
    const uint32_t size = htonl(static_cast<uint32_t>(packet.ByteSizeLong()));
    const std::string frame =
        std::string(reinterpret_cast<const char*>(&size), 4) + packet.SerializeAsString();
    Require(::send(link_.get(), frame.data(), frame.size(), MSG_NOSIGNAL) > 0, "an open link");
  }

  FileDescriptor listener_;
  FileDescriptor link_;
  std::string address_;
};

}  // namespace millrace::client
