#include "server/history/supply.h"

#include "proto/error.h"
#include "server/binlog/decoder.h"
#include "server/source/live_schema.h"
#include "server/source/scan.h"
#include "server/source/source_lookups.h"
#include "tsdb/fold_case.h"

namespace millrace::history {
namespace {

class NoSink : public binlog::ChangeSink {
  void Open(const binlog::TransactionInfo& /*transaction*/,
            const binlog::Boundary& /*after*/) override {}
  void Begin(const binlog::EventPlace& /*place*/, uint32_t /*thread_id*/) override {}
  void Rows(const binlog::EventPlace& /*place*/, const binlog::PreparedTable& /*table*/,
            rows::RowReader& /*rows*/) override {}
  void Text(const binlog::EventPlace& /*place*/, const binlog::TextChange& /*change*/) override {}
  void End(const binlog::EventPlace& /*place*/, uint64_t /*xid*/) override {}
  void Reach(const binlog::Boundary& /*boundary*/) override {}
};

class SupplyingLookups : public source::SourceLookups {
 public:
  SupplyingLookups(const config::SourceSettings& settings, const Supply& supply, bool fold_names)
      : SourceLookups(settings, {}), supply_(supply), names_(fold_names) {}

  std::optional<tsdb::Statement> Supplied(const tsdb::TableName& table,
                                          const Position& position) override {
    if (names_.Fold(table) != names_.Fold(supply_.table)) return std::nullopt;
    supplied_at = position;
    return supply_.create;
  }

  std::optional<Position> supplied_at;

 private:
  const Supply& supply_;
  source::DdlWatch names_;
};

// Another table's columns may well fit the rows.
void RequireOwnName(const Supply& supply) {
  for (const tsdb::TableName& named : tsdb::Summarize(supply.create).tables) {
    if (tsdb::FoldCase(named.table) == tsdb::FoldCase(supply.table.table)) continue;
    Fail(ErrorKind::kInvalid,
         "the file defines {}, not {}; if it is the right one, change the name in it", named.table,
         supply.table.table);
  }
}

}  // namespace

std::optional<Position> SupplyWhereNeeded(const config::SourceSettings& settings,
                                          const Archive& archive, const Cursor& cursor,
                                          const binlog::DecodeOptions& options,
                                          const Supply& supply) {
  RequireOwnName(supply);
  tsdb::History history = archive.Open(cursor.schema_version);
  source::Source source(settings, {});
  const Position end = source.Present();
  const source::Dump dump = source.StartDump(cursor);
  Cursor from = cursor;
  from.position = dump.from;
  NoSink sink;
  SupplyingLookups lookups(settings, supply, source.facts().fold_names);
  binlog::Decoder decoder(from, dump.mode, history, options, sink, lookups);
  while (!lookups.supplied_at && (decoder.in_transaction() || !decoder.position().Covers(end))) {
    decoder.Feed(dump.link->NextEvent());
  }
  return lookups.supplied_at;
}

Cursor SupplyAtCursor(source::Source& source, const Archive& archive, Cursor cursor,
                      const Supply& supply) {
  source::DdlWatch changed(source.facts().fold_names);
  source::Scan(source, cursor.position, changed).ReadThrough(source.Present());
  if (const std::optional<std::string> place = changed.ChangeOf(supply.table)) {
    Fail(ErrorKind::kRefused,
         "no stream lacks a definition of {}, and the DDL at {} lies ahead of a cursor; let the "
         "consumer pass that first",
         supply.table.ToString(), *place);
  }
  tsdb::History history = archive.Open(cursor.schema_version);
  if (!history.schema().Find(supply.table) &&
      source::ReadLiveTable(source, supply.table).state == source::LiveTable::State::kAbsent) {
    Fail(ErrorKind::kRefused, "neither the model nor the source has a table {}",
         supply.table.ToString());
  }
  history.Replace(supply.table, supply.create, cursor.position);
  cursor.schema_version = history.version();
  return cursor;
}

}  // namespace millrace::history
