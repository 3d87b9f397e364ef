#include "server/output/pulsar/pulsar_connection.h"

#include <array>

#include "base/byte_reader.h"

namespace millrace::output::pulsar {
namespace {

constexpr uint64_t kProtocolVersion = 19;
constexpr size_t kMostFrameBytes = size_t{1} << 20;  // A producer is sent only short commands.

[[noreturn]] void FailAt(const Address& address, const Error& error) {
  Fail(error.type(), "Pulsar at {}: {}", address.text(), error.what());
}

}  // namespace

Connection::Connection(const Settings& settings, const ProducerContext& context, Address address,
                       std::string_view behind)
    : address_(std::move(address)) {
  try {
    socket_.emplace(address_.host, address_.port, context.stop);
    if (settings.has_tls()) socket_->StartTls(settings.tls, address_.host);
  } catch (const Error& error) {
    FailAt(address_, error);
  }
  enum : uint8_t { kClient = 1, kAuthData = 3, kVersion, kAuthMethod, kProxyTo };
  Message connect;
  connect.Text(kClient, "Millrace").Number(kVersion, kProtocolVersion);
  if (!settings.token.empty()) connect.Text(kAuthMethod, "token").Text(kAuthData, settings.token);
  if (!behind.empty()) connect.Text(kProxyTo, behind);
  Write(Frame(Type::kConnect, connect));

  const auto deadline = Clock::now() + net::Socket::kTimeout;
  std::optional<Command> answer = Read(kPollPeriod);
  for (; !answer; answer = Read(kPollPeriod)) {
    const std::string problem = fmt::format("Pulsar at {} does not answer", address_.text());
    if (Clock::now() > deadline) Fail(ErrorKind::kUnavailable, "{}", problem);
    context.on_wait(problem);
  }
  enum : uint8_t { kErrorText = 3, kMostBytes = 3 };
  if (answer->type != Type::kConnected) {
    Fail(ErrorKind::kUnavailable, "Pulsar at {} refuses the login: {}; check pulsarmq.roleToken",
         address_.text(), answer->Text(kErrorText));
  }
  most_bytes_ = answer->Number(kMostBytes, size_t{5} << 20);
}

void Connection::Write(std::string_view frame) try {
  socket_->Write(frame);
} catch (const Error& error) {
  FailAt(address_, error);
}

std::optional<Command> Connection::Read(std::chrono::milliseconds wait) try {
  for (;;) {
    if (std::optional<Command> command = TakeCommand()) {
      if (command->type == Type::kPing) {
        socket_->Write(Frame(Type::kPong, {}));
      } else if (command->type != Type::kPong) {
        return command;
      }
      continue;
    }
    std::array<char, 4096> bytes{};
    const size_t count = socket_->TryReadSome(bytes.data(), bytes.size(), std::exchange(wait, {}));
    if (count == 0) break;
    input_.append(bytes.data(), count);
    quiet_since_ = Clock::now();
    has_pinged_ = false;
  }
  PingIfSilent();
  return std::nullopt;
} catch (const Error& error) {
  FailAt(address_, error);
}

std::optional<Command> Connection::TakeCommand() {
  if (input_.size() < 4) return std::nullopt;
  ByteReader in(input_);
  const size_t size = in.BigEndian(4);
  if (size > kMostFrameBytes) {
    Fail(ErrorKind::kCorrupt,
         "it announces a frame of {} bytes; check the scheme and port of pulsarmq.serverUrl", size);
  }
  if (in.remaining() < size) return std::nullopt;
  ByteReader frame(in.Bytes(size));
  const std::string_view base = frame.Bytes(frame.BigEndian(4));
  const uint64_t type = NumberIn(base, 1);
  if (type > UINT8_MAX) Fail(ErrorKind::kCorrupt, "it sends a command of type {}", type);
  Command command{static_cast<Type>(type), std::string(TextIn(base, type))};
  input_.erase(0, 4 + size);
  return command;
}

void Connection::PingIfSilent() {
  if (Clock::now() - quiet_since_ < kPatience) return;
  if (std::exchange(has_pinged_, true)) Fail(ErrorKind::kUnavailable, "it has fallen silent");
  quiet_since_ = Clock::now();
  socket_->Write(Frame(Type::kPing, {}));
}

}  // namespace millrace::output::pulsar
