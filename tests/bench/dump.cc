// Usage: bench_dump PORT USER PASSWORD FILE OFFSET TRANSACTIONS [latency]
// Reads a binlog over loopback and decodes nothing: the limit for any reader. Prints the seconds
// from its request, its CPU seconds, and where the last commit ends. With `latency` it prints each
// commit's delay instead; its row must end with the time of writing, a BIGINT of microseconds.

#include <chrono>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>

#include "server/binlog/event.h"
#include "server/source/replication_link.h"

namespace millrace::bench {
namespace {

constexpr size_t kTypeOffset = 4;
constexpr size_t kEndOffset = 13;
constexpr size_t kChecksumSize = 4;

template <typename Number>
Number Load(std::string_view event, size_t offset) {
  Number number{};
  std::memcpy(&number, event.data() + offset, sizeof number);
  return number;
}

void Dump(std::span<char*> arguments) {
  const bool latency = arguments.size() == 7 && std::string_view(arguments[6]) == "latency";
  if (arguments.size() != 6 && !latency) {
    throw std::runtime_error(
        "usage: bench_dump PORT USER PASSWORD FILE OFFSET TRANSACTIONS [latency]");
  }
  config::MysqlSettings settings;
  settings.port = static_cast<uint16_t>(std::stoi(arguments[0]));
  settings.user = arguments[1];
  settings.password = arguments[2];
  const std::stop_source never;
  const std::stop_token stop = never.get_token();
  source::ReplicationLink link(settings, stop);

  const auto began = std::chrono::steady_clock::now();
  const std::clock_t cpu = std::clock();
  link.StartDump({.file = arguments[3], .offset = std::stoull(arguments[4])}, false);
  std::chrono::microseconds written{};
  uint32_t end = 0;
  for (uint64_t left = std::stoull(arguments[5]); left > 0;) {
    const std::string_view event = link.NextEvent();
    const auto type = Load<binlog::EventType>(event, kTypeOffset);
    if (latency && type == binlog::EventType::kWriteRows) {
      written = std::chrono::microseconds(
          Load<int64_t>(event, event.size() - kChecksumSize - sizeof(int64_t)));
    }
    if (type != binlog::EventType::kXid) continue;
    --left;
    end = Load<uint32_t>(event, kEndOffset);
    if (latency) {
      const auto delay = std::chrono::system_clock::now().time_since_epoch() - written;
      std::cout << std::chrono::duration<double>(delay).count() << '\n';
    }
  }
  if (latency) return;
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()
            << ' ' << static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC << ' ' << end
            << '\n';
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  try {
    millrace::bench::Dump(std::span(argv + 1, argv + argc));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_dump: " << error.what() << '\n';
    return 1;
  }
}
