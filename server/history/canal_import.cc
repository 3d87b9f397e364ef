#include "server/history/canal_import.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "server/source/live_schema.h"
#include "server/source/locate.h"
#include "server/source/scan.h"
#include "tsdb/table_text.h"

namespace millrace::history {
namespace {

using LaterDdl = std::vector<source::LoggedDdl>;

// Canal may have read the same statement from another server.
bool IsSameDdl(const tsdb::CanalStatement& row, const source::LoggedDdl& ddl) {
  const Position& after = ddl.origin.after;
  return row.place.time == after.timestamp && row.place.server_id == after.server_id &&
         (row.place.file == after.file ? row.place.offset == ddl.offset
                                       : row.sql == ddl.statement.sql);
}

bool IsAmong(const tsdb::CanalStatement& row, const LaterDdl& later) {
  return std::ranges::any_of(later, [&row](const auto& ddl) { return IsSameDdl(row, ddl); });
}

// Returns the DDL between Canal's last record and `boundary`, or nothing if the source has purged
// part of that binlog.
std::optional<LaterDdl> ReadMissedDdl(source::Source& source, const tsdb::CanalSnapshot& snapshot,
                                      const std::vector<tsdb::CanalStatement>& rows,
                                      const Position& boundary) {
  int64_t last_record = snapshot.place.time < 0 ? snapshot.taken_at : snapshot.place.time;
  for (const tsdb::CanalStatement& row : rows) last_record = std::max(last_record, row.place.time);
  const std::vector<source::BinlogFile> files = source.facts().files;
  const bool has_purged =
      !files.front().name.ends_with(".000001") || !source.facts().purged.empty();
  if (has_purged && source.CreationTime(files.front().name) > last_record) return std::nullopt;
  const auto newer = std::partition_point(files.begin() + 1, files.end(), [&](const auto& file) {
    return source.CreationTime(file.name) < last_record;
  });
  const Position top = *source::LocateStart(
      source, {.file = (newer - 1)->name, .offset = binlog::kFirstEventOffset});
  LaterDdl missed = source::ReadDdl(source, top, boundary);
  std::erase_if(missed, [&](const source::LoggedDdl& ddl) {
    return ddl.origin.after.timestamp < last_record ||
           std::ranges::any_of(rows, [&ddl](const auto& row) { return IsSameDdl(row, ddl); });
  });
  return missed;
}

const tsdb::CanalSnapshot* LastSnapshotBefore(const tsdb::CanalTables& canal,
                                              const LaterDdl& later) {
  for (const tsdb::CanalSnapshot& snapshot : std::views::reverse(canal.snapshots())) {
    if (std::ranges::all_of(later, [&snapshot](const source::LoggedDdl& ddl) {
          return snapshot.place.time < ddl.origin.after.timestamp;
        })) {
      return &snapshot;
    }
  }
  return nullptr;
}

// Replays Canal's statements up to the first that is in `later`. Of `schema`, only the databases'
// character sets are kept.
tsdb::Schema Replay(const std::vector<tsdb::CanalStatement>& rows, const LaterDdl& later,
                    const source::ServerFacts& server, tsdb::Schema schema) {
  for (const auto& table : schema.Tables()) schema.Remove(table->name);
  schema.ForgetCompleteness();
  for (const tsdb::CanalStatement& row : rows) {
    if (IsAmong(row, later)) break;
    const tsdb::Statement statement = server.StatementOf(row.sql, row.database);
    // A snapshot holds text that Canal printed, which is not always valid SQL. Only its CREATE
    // TABLE statements count, each for its own table.
    const bool in_snapshot = row.place.time < 0;
    if (!in_snapshot || tsdb::Summarize(statement).kind == tsdb::StatementKind::kCreateTable) {
      schema.Apply(statement);
    }
  }
  return schema;
}

// Returns the tables whose definitions in `candidate` cannot be trusted, under the names that they
// had at the boundary.
std::set<tsdb::TableName> FindDoubtful(tsdb::Schema candidate, const LaterDdl& later,
                                       const tsdb::Schema& live,
                                       const tsdb::CanalSnapshot& snapshot) {
  for (const source::LoggedDdl& ddl : later) candidate.Apply(ddl.statement);
  std::set<tsdb::TableName> doubtful;
  for (const auto& table : live.Tables()) {
    const auto replayed = candidate.Find(table->name);
    if (!replayed || !replayed->known() || !table->known() ||
        tsdb::FirstDifference(*replayed, *table)) {
      doubtful.insert(table->name);
    }
  }
  for (const source::LoggedDdl& ddl : std::views::reverse(later)) {
    std::vector<tsdb::TableName> tables = tsdb::Summarize(ddl.statement).tables;
    for (tsdb::TableName& name : tables) name = live.Fold(name);
    // Canal's first snapshot shows the tables when it was taken, not where Canal started to read.
    const bool in_snapshot =
        snapshot.place.time < 0 && ddl.origin.after.timestamp <= snapshot.taken_at;
    if (in_snapshot ||
        std::ranges::any_of(tables, [&](const auto& name) { return doubtful.contains(name); })) {
      doubtful.insert(tables.begin(), tables.end());
    }
  }
  return doubtful;
}

bool IsDroppedLater(const std::string& database, const LaterDdl& later,
                    const tsdb::Schema& schema) {
  return std::ranges::any_of(later, [&](const source::LoggedDdl& ddl) {
    const tsdb::StatementSummary summary = tsdb::Summarize(ddl.statement);
    return summary.kind == tsdb::StatementKind::kDropDatabase &&
           schema.Fold(summary.database) == database;
  });
}

}  // namespace

void AddCanalDefinitions(source::Source& source, const tsdb::CanalTables& canal,
                         const Position& boundary, Provenance provenance, tsdb::Schema& schema) {
  if (canal.snapshots().empty()) return;
  const source::Checkpoint now = source::CapturePresent(source);
  const LaterDdl later = source::ReadDdl(source, boundary, now.position);
  const tsdb::CanalSnapshot* snapshot = LastSnapshotBefore(canal, later);
  if (snapshot == nullptr) return;

  const std::vector<tsdb::CanalStatement> rows = canal.StatementsFrom(*snapshot);
  tsdb::Schema imported = Replay(rows, later, source.facts(), schema);
  // Canal may have stopped before the boundary. If no DDL follows the boundary, the comparison with
  // the live tables is proof enough.
  if (!later.empty() &&
      std::ranges::none_of(rows, [&later](const auto& row) { return IsAmong(row, later); })) {
    const std::optional<LaterDdl> missed = ReadMissedDdl(source, *snapshot, rows, boundary);
    if (!missed && provenance != Provenance::kCanalsCursor) return;
    tsdb::Schema changed = imported;
    for (const source::LoggedDdl& ddl : missed.value_or(LaterDdl())) changed.Apply(ddl.statement);
    for (const auto& table : imported.Tables()) {
      if (changed.Find(table->name) != table) imported.Remove(table->name);
    }
  }
  tsdb::Schema candidate = schema;
  std::vector<std::shared_ptr<const tsdb::Table>> offered;
  for (const auto& table : imported.Tables()) {
    const auto proved = schema.Find(table->name);
    // If both definitions agree, Canal's spelling of the types wins, since consumers have seen it.
    if (table->known() && (proved ? !proved->known() || !tsdb::FirstDifference(*table, *proved)
                                  : IsDroppedLater(table->name.database, later, schema))) {
      candidate.Put(table->name, *table);
      offered.push_back(table);
    }
  }
  const std::set<tsdb::TableName> doubtful =
      FindDoubtful(std::move(candidate), later, now.schema, *snapshot);
  for (const auto& table : offered) {
    if (doubtful.contains(table->name)) continue;
    tsdb::Table taken = *table;
    taken.inputs_known = false;  // A snapshot that we exported has no expressions.
    if (const auto proved = schema.Find(table->name); proved && proved->known()) {
      taken = *proved;
      for (size_t i = 0; i < taken.columns.size(); ++i) {
        taken.columns[i].type_text = table->columns[i].type_text;
      }
    }
    schema.Put(table->name, std::move(taken));
  }
}

}  // namespace millrace::history
