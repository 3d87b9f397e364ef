// Usage: bench_hot_path entries|flat BINLOG
// Decodes and encodes a binlog that has its own DDL. A test counts the instructions of Work.

#include <cstdio>

#include "server/format/flat_record_encoder.h"
#include "server/output/router.h"
#include "server/stream/block_writer.h"
#include "tests/support/decoding.h"

namespace millrace::bench {

[[gnu::noinline]] void Work(binlog::Decoder& decoder, std::span<const std::string> events) {
  for (const std::string& event : events) decoder.Feed(event);
}

void Measure(std::string_view form, const char* binlog) {
  const testing::Events events = testing::ReadEvents(binlog);
  uint64_t rows = 0;
  stream::BlockWriter writer({}, [&rows](const stream::Block& block) {
    for (const stream::Block::Entry& entry : block.entries) rows += entry.rows;
  });
  format::EntryEncoder entries(writer, true);
  const config::RoutingSettings routing{.topic = {.text = "changes"}};
  format::FlatRecordEncoder flat(
      {std::bind_front(&output::Router::Of, std::make_shared<output::Router>(routing, true)),
       format::SizeLimits(size_t{1} << 20, ""), true},
      writer);
  testing::Decoding decoding;
  binlog::Decoder& decoder = decoding.Start(
      form == "flat" ? static_cast<binlog::ChangeSink&>(flat) : entries, decoding.top());
  // The DDL and the first rows set up what the others reuse.
  auto event = events.begin();
  for (; rows == 0 && event != events.end(); writer.Flush()) decoder.Feed(*event++);
  rows = 0;
  Work(decoder, {event, events.end()});
  writer.Flush();
  fmt::print("{}\n", rows);
}

}  // namespace millrace::bench

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: bench_hot_path entries|flat BINLOG");
  millrace::bench::Measure(argv[1], argv[2]);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "bench_hot_path: %s\n", failure.what());
  return 1;
}
