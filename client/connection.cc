#include "client/connection.h"

#include "base/crypto.h"
#include "base/text.h"
#include "proto/fields.h"
#include "proto/packet.pb.h"

namespace millrace::client {
namespace {

using wire::Packet;

constexpr std::chrono::seconds kLongestSilence{30};
constexpr size_t kMostGreetingBytes = size_t{1} << 20;
constexpr size_t kFirstReadBytes = size_t{1} << 20;

wire::Ack ParseAck(std::string_view body) {
  wire::Ack ack;
  if (!ack.ParseFromString(std::string(body)))
    Fail(ErrorKind::kCorrupt, "an answer cannot be decoded");
  return ack;
}

// All refusals have the same error code, so only the text tells them apart.
bool IsAboutFilter(std::string_view reason) {
  const auto has = [reason](std::string_view part) { return reason.find(part) != reason.npos; };
  return (has("filter pattern") || has("table filter") || has("subscription's filter")) &&
         !has("should start first");
}

}  // namespace

net::Address ParseServer(std::string_view text) {
  const std::optional<net::Address> address = net::Address::Parse(Trim(text), 11111);
  if (!address) Fail(ErrorKind::kInvalid, "a server is named as host:port");
  return *address;
}

Connection::Connection(const Options& options, const net::Address& server,
                       const std::stop_token& cut)
    : options_(options), socket_(server.host, server.port, cut) {
  if (options.tls.mode != net::TlsMode::kDisabled) socket_.StartTls(options.tls, server.host);
  LogIn();
  // The server may still be reading an earlier connection. A late ack could move the stream into a
  // transaction after the subscription has checked for that, and a late get could take a batch.
  const std::string rollback = Request<wire::BatchReference>().SerializeAsString();
  Queue(Packet::CLIENTROLLBACK, rollback);
  Subscribe();
  Queue(Packet::CLIENTROLLBACK, rollback);
}

template <typename Message>
Message Connection::Request() const {
  Message message;
  message.set_destination(options_.destination);
  message.set_client_id(std::to_string(options_.client_id));
  return message;
}

void Connection::LogIn() {
  wire::Handshake handshake;
  const Reply greeting = Read(Packet::HANDSHAKE, kMostGreetingBytes);
  if (!handshake.ParseFromString(std::string(greeting.body)))
    Fail(ErrorKind::kCorrupt, "the greeting cannot be decoded");
  wire::ClientAuth login;
  login.set_username(options_.user);
  if (const std::string password = options_.password.Get(); !password.empty()) {
    login.set_password(ToHex(NativePasswordToken(password, handshake.seeds())));
  }
  Queue(Packet::CLIENTAUTHENTICATION, login.SerializeAsString());
  Flush();
  if (const wire::Ack ack = ParseAck(Read(Packet::ACK, kMostGreetingBytes).body);
      ack.error_code() > 0) {
    Fail(ErrorKind::kRefused, "the server refuses the login: {}", ack.error_message());
  }
}

void Connection::Subscribe() {
  auto request = Request<wire::Subscription>();
  request.set_filter(options_.filter);
  request.set_whole_transactions(true);
  request.set_exact(options_.exact);
  request.set_copy(options_.copy);
  request.set_resumes(options_.copy_hooks.resumes && options_.copy_hooks.resumes());
  Queue(Packet::SUBSCRIPTION, request.SerializeAsString());
  Flush();
  const wire::Ack ack = ParseAck(Read(Packet::ACK, kMostGreetingBytes).body);
  if (const std::string& reason = ack.error_message(); ack.error_code() > 0) {
    const bool is_of_filter = !options_.filter.empty() && IsAboutFilter(reason);
    throw Error(is_of_filter ? ErrorKind::kRefused : ErrorKind::kUnavailable, reason);
  }
  is_extended_ = ack.extended();
  if (options_.exact && !is_extended_) {
    Fail(ErrorKind::kRefused, "the server is not Millrace, and cannot give exact entries");
  }
  if (!options_.copy) return;
  if (ack.filter_size() != std::tuple_size_v<FilterText>) {
    Fail(ErrorKind::kUnavailable,
         "the server is of an earlier release, which cannot keep a copy whole; upgrade it");
  }
  subscribed_ = {!ack.lacks_cursor(), {ack.filter(0), ack.filter(1), ack.filter(2)}, ack.receipt()};
}

void Connection::Get(std::chrono::milliseconds wait) {
  constexpr int32_t kMilliseconds = 2;
  auto get = Request<wire::Get>();
  get.set_fetch_size(options_.batch_kib);
  get.set_timeout(wait.count());
  get.set_unit(kMilliseconds);
  get.set_eager(true);
  const CopyHooks& hooks = options_.copy_hooks;
  if (const Refill refill = hooks.refill ? hooks.refill() : Refill(); !refill.id.empty()) {
    get.set_refill_id(refill.id);
    for (const auto& [schema, table] : refill.tables) {
      get.add_refill_names(schema);
      get.add_refill_names(table);
    }
  }
  Queue(Packet::GET, get.SerializeAsString());
}

void Connection::Ack(int64_t batch_id) {
  auto ack = Request<wire::BatchReference>();
  ack.set_batch_id(batch_id);
  if (options_.copy_hooks.receipt) ack.set_receipt(options_.copy_hooks.receipt());
  Queue(Packet::CLIENTACK, ack.SerializeAsString());
}

void Connection::Queue(int type, const std::string& body) {
  Packet packet;
  packet.set_type(static_cast<Packet::Type>(type));
  packet.set_body(body);
  const std::string bytes = packet.SerializeAsString();
  unsent_ += BigEndian(bytes.size(), 4);
  unsent_ += bytes;
}

void Connection::Flush() {
  if (!unsent_.empty()) socket_.Write(std::exchange(unsent_, {}));
}

ReceivedBatch Connection::Receive() {
  const Reply reply = Read(Packet::MESSAGES, INT32_MAX);
  ReceivedBatch batch{.frame = reply.frame};
  for (Fields in(reply.body); in.Next();) {
    if (in.field() == wire::Messages::kBatchIdFieldNumber)
      batch.id = static_cast<int64_t>(in.number());
    if (in.field() == wire::Messages::kMessagesFieldNumber) batch.entries.push_back(in.bytes());
  }
  return batch;
}

// `out` grows only as bytes arrive, so a false length cannot use up the memory.
void Connection::ReadExactly(std::string& out, size_t size) {
  for (size_t filled = 0; filled < size;) {
    if (filled == out.size()) out.resize(std::min(size, std::max(kFirstReadBytes, 2 * filled)));
    filled += socket_.ReadSome(&out[filled], out.size() - filled, kLongestSilence);
  }
}

Connection::Reply Connection::Read(int expected_type, size_t most_bytes) {
  std::string length;
  ReadExactly(length, 4);
  const size_t size = ByteReader(length).BigEndian(4);
  if (size > most_bytes) {
    Fail(ErrorKind::kCorrupt,
         "a frame claims {} bytes; this is no port of Canal's protocol, or it needs TLS", size);
  }
  const auto frame = std::make_shared<std::string>();
  ReadExactly(*frame, size);
  Reply reply{frame};
  for (Fields in(*frame); in.Next();) {
    if (in.field() == Packet::kTypeFieldNumber) reply.type = in.number();
    if (in.field() == Packet::kBodyFieldNumber) reply.body = in.bytes();
  }
  if (reply.type == static_cast<uint64_t>(expected_type)) return reply;
  if (reply.type == Packet::ACK)
    throw Error(ErrorKind::kUnavailable, ParseAck(reply.body).error_message());
  Fail(ErrorKind::kCorrupt, "the server sent a packet of type {}", reply.type);
}

}  // namespace millrace::client
