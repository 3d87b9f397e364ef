#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <atomic>
#include <list>
#include <thread>

#include "base/byte_reader.h"
#include "base/files.h"
#include "base/mutex.h"
#include "server/config/settings.h"

namespace millrace::mysql {

// LoopbackPort holds a free port. It refuses connections until Listen is called.
class LoopbackPort {
 public:
  LoopbackPort() : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket_.get(), generic, size) != 0 ||
        ::getsockname(socket_.get(), generic, &size) != 0)
      FailOnFile("bind", "a loopback port");
    port_ = ntohs(address.sin_port);
  }

  void Listen() const {
    if (::listen(socket_.get(), 8) != 0) FailOnFile("listen on", "a loopback port");
  }
  FileDescriptor Accept() const {
    return FileDescriptor(::accept(socket_.get(), nullptr, nullptr));
  }
  void Close() const { ::shutdown(socket_.get(), SHUT_RDWR); }  // Ends a waiting Accept.

  config::MysqlSettings settings() const {
    return {.port = port_, .user = "user", .tls = {.mode = config::TlsMode::kDisabled}};
  }

 private:
  FileDescriptor socket_;
  uint16_t port_ = 0;
};

using Packets = std::vector<std::string>;

inline std::string Framed(uint8_t sequence, std::string_view payload) {
  std::string packet;
  AppendLittleEndian(packet, payload.size() | uint32_t{sequence} << 24, 4);
  return packet.append(payload);
}

inline std::string OkPacket() { return {"\0\0\0\2\0\0\0", 7}; }

inline std::string ErrorPacket(uint16_t code, const std::string& message) {
  std::string packet = "\xff";
  AppendLittleEndian(packet, code, 2);
  return packet + "#HY000" + message;
}

// A result of text columns, with at least one row.
inline Packets ResultOf(const std::vector<std::vector<std::optional<std::string>>>& rows) {
  const std::string end("\xfe\0\0\2\0", 5);
  const std::string column("\3def\0\0\0\1c\0\x0c\x2d\0\xff\0\0\0\xfd\0\0\0\0\0", 23);
  Packets packets = {std::string(1, static_cast<char>(rows.at(0).size()))};
  packets.insert(packets.end(), rows.at(0).size(), column);
  packets.push_back(end);
  for (const auto& row : rows) {
    packets.emplace_back();
    for (const auto& value : row) AppendNullable(packets.back(), value);
  }
  packets.push_back(end);
  return packets;
}

// FakeServer speaks enough of MySQL's protocol for both of our clients. It accepts any login, and
// answers each statement as the test has said, or else with OK. Each connection has a thread.
class FakeServer {
 public:
  FakeServer() {
    Answer("SELECT @@GLOBAL.version", ResultOf({{"8.4.2"}}));
    Answer("SELECT @@GLOBAL.server_uuid", ResultOf({{"first"}}));
    Answer("SHOW SESSION VARIABLES", ResultOf({{"name", "value"}}));  // The connector asks.
    port_.Listen();
    acceptor_ = std::jthread([this] {
      std::list<FileDescriptor> links;
      std::vector<std::jthread> threads;
      while (FileDescriptor link = port_.Accept()) {
        ++connections;
        threads.emplace_back(&FakeServer::Serve, this,
                             std::cref(links.emplace_back(std::move(link))));
      }
      for (const FileDescriptor& link : links) ::shutdown(link.get(), SHUT_RDWR);
    });
  }
  ~FakeServer() { port_.Close(); }

  config::MysqlSettings settings() const { return port_.settings(); }

  // For the statements that start with `start`. With no packets, the server never answers.
  void Answer(const std::string& start, Packets packets) {
    const MutexLock lock(mutex_);
    answers_.emplace_front(start, std::move(packets));
  }
  std::vector<std::string> statements() {
    const MutexLock lock(mutex_);
    return statements_;
  }

  std::atomic<int> connections = 0;

 private:
  static std::string Greeting() {
    using namespace std::string_literals;
    return "\x0a"
           "8.4.2\0\1\0\0\0seedseed\0\xff\xf7\x2d\2\0\x0f\0\x15"s +
           std::string(10, '\0') + "seedseedseed\0mysql_native_password\0"s;
  }

  static std::string Receive(const FileDescriptor& link) {  // Empty once the client has gone.
    uint32_t header = 0;
    if (::recv(link.get(), &header, sizeof header, MSG_WAITALL) != sizeof header) return "";
    std::string payload(header & 0xffffff, '\0');
    ::recv(link.get(), payload.data(), payload.size(), MSG_WAITALL);
    return payload;
  }

  static void Send(const FileDescriptor& link, uint8_t sequence, const Packets& packets) {
    std::string bytes;
    for (const std::string& packet : packets) bytes += Framed(sequence++, packet);
    ::send(link.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  Packets AnswerTo(const std::string& statement) {
    const MutexLock lock(mutex_);
    statements_.push_back(statement);
    for (const auto& [start, packets] : answers_) {
      if (statement.starts_with(start)) return packets;
    }
    return {OkPacket()};
  }

  void Serve(const FileDescriptor& link) {
    Send(link, 0, {Greeting()});
    Receive(link);
    Send(link, 2, {OkPacket()});
    for (std::string command = Receive(link); command.starts_with('\3'); command = Receive(link))
      Send(link, 1, AnswerTo(command.substr(1)));
    ::shutdown(link.get(), SHUT_RDWR);
  }

  LoopbackPort port_;
  Mutex mutex_;
  std::list<std::pair<std::string, Packets>> answers_ GUARDED_BY(mutex_);
  std::vector<std::string> statements_ GUARDED_BY(mutex_);
  std::jthread acceptor_;
};

}  // namespace millrace::mysql
