#include "server/history/table_override.h"

#include <algorithm>

#include "base/error.h"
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
  void Rows(const binlog::EventPlace& /*place*/, const binlog::PreparedTable& /*table*/,
            rows::RowReader& /*rows*/) override {}
  void Text(const binlog::EventPlace& /*place*/, const binlog::TextChange& /*change*/) override {}
  void Reach(const binlog::Boundary& /*boundary*/) override {}
};

// OverridingLookups notes where the decoder needs a definition of the table, and gives it `create`.
// If that is null, it ends the reading there by throwing kCancelled.
class OverridingLookups : public source::SourceLookups {
 public:
  OverridingLookups(const config::MysqlSettings& settings, const tsdb::TableName& table,
                    const tsdb::Statement* create, bool fold_names)
      : SourceLookups(settings, {}), table_(table), create_(create), names_(fold_names) {}

  std::optional<tsdb::Statement> Supplied(const tsdb::TableName& table,
                                          const Position& position) override {
    if (names_.Fold(table) != names_.Fold(table_)) return std::nullopt;
    needed_at = position;
    if (create_ == nullptr) Fail(ErrorKind::kCancelled, "found");
    return *create_;
  }

  std::optional<Position> needed_at;

 private:
  const tsdb::TableName& table_;
  const tsdb::Statement* create_;
  tsdb::Schema names_;  // Used only to fold names.
};

}  // namespace

void RequireOwnName(const TableOverride& table_override) {
  for (const tsdb::TableName& named : tsdb::Summarize(table_override.create).tables) {
    if (tsdb::FoldCase(named.table) == tsdb::FoldCase(table_override.table.table)) continue;
    Fail(ErrorKind::kInvalid,
         "the file defines {}, not {}; if it is the right one, change the name in it", named.table,
         table_override.table.table);
  }
}

void RequireMasksKept(const binlog::Masks& masks, const tsdb::Table& before,
                      const tsdb::Table& after) {
  if (!masks.Concerns(before.name)) return;
  const auto gone = std::ranges::find_if(before.columns, [&](const tsdb::Column& column) {
    return masks.Of(before.name, column.name) && !source::FindColumn(after, column.name);
  });
  const auto bare = std::ranges::find_if(after.columns, [&](const tsdb::Column& column) {
    return !source::FindColumn(before, column.name) && !masks.Of(before.name, column.name);
  });
  if (gone == before.columns.end() || bare == after.columns.end()) return;
  Fail(ErrorKind::kRefused,
       "the file takes the masked column {0} from {1} and gives it {2}, which "
       "may hold the same values; add a mask for {2} to millrace.instance.mask, or remove that of "
       "{0} if it was dropped",
       gone->name, before.name.ToString(), bare->name);
}

std::optional<Position> ReadToNeed(const config::MysqlSettings& settings,
                                   const SchemaHistory& schemas, const Cursor& cursor,
                                   const binlog::DecodeOptions& options,
                                   const tsdb::TableName& table, const tsdb::Statement* create) {
  tsdb::History history = schemas.Open(cursor.schema_version);
  source::Source source(settings, {});
  const Position end = source.Present();
  const source::Dump dump = source.StartDump(cursor);
  Cursor from = cursor;
  from.position = dump.from;
  NoSink sink;
  OverridingLookups lookups(settings, table, create, source.facts().fold_names);
  binlog::Decoder decoder(from, dump.mode, history, options, sink, lookups);
  try {
    while (!lookups.needed_at && (decoder.in_transaction() || !decoder.position().Covers(end))) {
      decoder.Feed(dump.link->NextEvent());
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
  }
  return lookups.needed_at;
}

std::optional<std::string> FindDdlAfter(source::Source& source, const Position& position,
                                        const tsdb::TableName& table) {
  source::DdlWatch changed(source.facts().fold_names);
  source::Scan(source, position, changed).ReadThrough(source.Present());
  return changed.ChangeOf(table);
}

Cursor OverrideAtCursor(source::Source& source, const SchemaHistory& schemas, Cursor cursor,
                        const TableOverride& table_override) {
  tsdb::History history = schemas.Open(cursor.schema_version);
  if (!history.schema().Find(table_override.table) &&
      source::ReadLiveTable(source, table_override.table).state ==
          source::LiveTable::State::kAbsent) {
    Fail(ErrorKind::kRefused, "neither the model nor the source has a table {}",
         table_override.table.ToString());
  }
  history.Replace(table_override.table, table_override.create, cursor.position);
  cursor.schema_version = history.version();
  return cursor;
}

}  // namespace millrace::history
