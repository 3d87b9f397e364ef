#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/binlog/binlog_file.h"
#include "server/binlog/decoder.h"
#include "tests/support/binlog_builder.h"
#include "tsdb/sqlite_store.h"

namespace millrace::testing {

inline constexpr const char* kBinlogName = "mysql-bin.000002";

inline Events ReadEvents(const std::filesystem::path& path) {
  Events events;
  binlog::BinlogFile file(path);
  while (const std::optional<std::string_view> event = file.Next()) events.emplace_back(*event);
  return events;
}

// What a decoder needs around it. Its lookups refuse, unless a test sets them.
class Decoding : private binlog::Lookups {
 public:
  explicit Decoding(const filter::FilterSettings& filter = {},
                    const tsdb::Schema& schema = tsdb::Schema())
      : options(filter),
        store_(tsdb::OpenSqliteStore(":memory:")),
        history_(tsdb::History::Begin(*store_, "test", schema, {})),
        first_version_(history_.version()) {
    options.spool_folder = std::filesystem::temp_directory_path();
  }

  // The top of kBinlogName, with the first schema.
  Cursor top() const {
    return {.position = {.file = kBinlogName, .offset = binlog::kFirstEventOffset},
            .schema_version = first_version_};
  }

  // Replaces the decoder. The schema history stays, as it does across a restart.
  binlog::Decoder& Start(binlog::ChangeSink& sink, const Cursor& from,
                         const binlog::ReadMode& mode = {}) {
    decoder_.reset();
    history_ = tsdb::History::Open(*store_, "test", from.schema_version);
    binlog::Lookups& lookups = *this;
    decoder_ = std::make_unique<binlog::Decoder>(from, mode, history_, options, sink, lookups);
    return *decoder_;
  }

  // Decodes a whole file.
  void Run(const Events& events, binlog::ChangeSink& sink, const binlog::ReadMode& mode = {}) {
    Start(sink, top(), mode);
    for (const std::string& event : events) decoder_->Feed(event);
  }

  binlog::Decoder& decoder() { return *decoder_; }

  binlog::DecodeOptions options;
  std::function<tsdb::Statement(const tsdb::TableName&, const Position&)> definition;
  std::function<binlog::Group(const std::string&, const Position&, binlog::GroupVisitor&)> prepare;
  int comparisons = 0;  // With a live table, which always agrees.

 private:
  std::optional<binlog::LiveDifference> Compare(const tsdb::Schema& /*schema*/,
                                                const Model& /*model*/,
                                                const Position& /*position*/) override {
    ++comparisons;
    return std::nullopt;
  }

  tsdb::Statement Definition(const tsdb::TableName& table, const Position& position) override {
    if (!definition) Fail(ErrorKind::kRefused, "there is no source to ask");
    return definition(table, position);
  }

  binlog::Group VisitPrepare(const std::string& xa_id, const Position& position,
                             binlog::GroupVisitor& visitor) override {
    if (!prepare) Fail(ErrorKind::kRefused, "the PREPARE of {} is gone", xa_id);
    return prepare(xa_id, position, visitor);
  }

  std::unique_ptr<tsdb::HistoryStore> store_;
  tsdb::History history_;
  std::string first_version_;
  std::unique_ptr<binlog::Decoder> decoder_;
};

}  // namespace millrace::testing
