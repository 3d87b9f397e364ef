#include <set>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "server/cli/holders.h"
#include "server/cli/workspace.h"
#include "server/destination/destination.h"
#include "server/history/canal_export.h"
#include "server/history/drift.h"
#include "server/history/start.h"
#include "tsdb/mentions.h"
#include "tsdb/table_text.h"

namespace millrace::cli {
namespace {

constexpr size_t kShortId = 12;

bool Concerns(const tsdb::Change& change, const tsdb::TableName& table) {
  if (change.defined) return change.defined == table;
  const tsdb::StatementSummary summary = tsdb::Summarize(change.statement);
  return (summary.kind == tsdb::StatementKind::kUnknown &&
          tsdb::Mentions(change.statement).MayConcern(table)) ||
         summary.database == table.database || std::ranges::count(summary.tables, table) > 0;
}

bool Opens(const history::Archive& archive, const std::string& version) {
  archive.store().Id();  // Being refused by the store is not the lack of a version.
  try {
    archive.Open(version);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return false;
  }
}

}  // namespace

ExitCode ShowSchema(const SchemaArguments& arguments) {
  const tsdb::TableName name = ParseTableName(arguments.table);
  Workspace workspace(arguments.target);
  const bool at_cursor = arguments.position.empty();
  const Position position =
      at_cursor ? workspace.NewestCursor().position : workspace.Locate(arguments.position);
  const tsdb::Schema schema =
      at_cursor ? workspace.archive().Open(workspace.NewestCursor().schema_version).schema()
                : history::SchemaAt(workspace.source(), workspace.archive(), position,
                                    workspace.record().LiveCursors());
  const auto table = schema.Find(name);
  if (!table || !table->known()) {
    Fail(ErrorKind::kRefused, "{} is not known at {}: {}", name.ToString(), position.Brief(),
         table ? table->unknown_reason : "there was no such table, or the account cannot see it");
  }
  PrintLine(fmt::format("-- {} at {}", name.ToString(), position.ToString()));
  const std::string text = tsdb::CreateTableText(*table) + ";\n";
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = text.find('\n', at);
    PrintLine(std::string_view(text).substr(at, end - at));
  }
  return kSuccess;
}

ExitCode LogSchema(const SchemaArguments& arguments) {
  const std::optional<tsdb::TableName> table =
      arguments.table.empty() ? std::nullopt : std::optional(ParseTableName(arguments.table));
  Workspace workspace(arguments.target);
  tsdb::HistoryStore& store = workspace.archive().store();
  const std::string& destination = workspace.archive().destination();
  std::set<std::string> shown;  // Consumers that began apart each record the same DDL.
  store.VisitVersions(destination, {}, [&](const tsdb::VersionRecord& head) {
    std::string what = "all definitions, as read at a start";
    if (!head.parent.empty()) {
      const std::optional<tsdb::VersionRecord> record = store.FindVersion(destination, head.id);
      if (!record || !shown.insert(Sha256(record->identity + record->content)).second) return;
      const tsdb::Change change = tsdb::ChangeOf(*record);
      if (table && !Concerns(change, *table)) return;
      const std::string& database = change.statement.database;
      what = database.empty() ? "" : "in " + QuoteName(database) + ": ";
      if (change.defined) what = "definition of " + change.defined->ToString() + ": ";
      what += change.statement.sql;
    }
    const Position after = tsdb::OriginOf(head).after;
    PrintLine(fmt::format("{}  {}  {}", head.id.substr(0, kShortId),
                          FormatTime(after.timestamp != 0 ? after.timestamp : head.stored_at),
                          after.ToString()));
    PrintLine("  " + what);
  });
  return kSuccess;
}

ExitCode DiffSchema(const SchemaArguments& arguments) {
  Workspace workspace(arguments.target);
  const Cursor cursor = workspace.NewestCursor();
  source::Checkpoint model{cursor.position,
                           workspace.archive().Open(cursor.schema_version).schema()};
  const history::Drift drift = history::FindDrift(
      workspace.source(), model, destination::OptionsOf(workspace.settings()).tables);
  for (const auto& [name, text] : drift.differing) {
    PrintLine(fmt::format("differs  {}: {}", name.ToString(), text));
  }
  for (const auto& [name, text] : drift.unknown) {
    PrintLine(fmt::format("unknown  {}: {}", name.ToString(), text));
  }
  PrintLine(fmt::format("{} agree, {} differ, {} unknown", drift.agreeing, drift.differing.size(),
                        drift.unknown.size()));
  if (drift.differing.empty()) return kSuccess;
  PrintLine("DDL has bypassed the binlog. Give each table's definition to `millrace schema set`.");
  return kFailure;
}

ExitCode RebuildSchema(const SchemaArguments& arguments) {
  Workspace workspace(arguments.target);
  workspace.HoldOffPruning();
  std::vector<Holder> changed;
  const bool all_done = ForEach(HoldersOf(workspace.record()), [&](const Holder& holder) {
    const Cursor& cursor = holder.cursor;
    if (Opens(workspace.archive(), cursor.schema_version)) {
      return PrintLine(holder.label + ": its schema version is there");
    }
    const std::string version =
        history::StartAt(workspace.source(), workspace.archive(), cursor.position).schema_version;
    if (version == cursor.schema_version) {
      return PrintLine(holder.label + ": its schema version was rebuilt from the binlog");
    }
    changed.push_back(holder);
    changed.back().cursor.schema_version = version;
    PrintLine(holder.label + ": it was given a new schema version for the same position");
  });
  StoreCursors(workspace, changed);
  return all_done ? kSuccess : kFailure;
}

ExitCode ExportSchemaToCanal(const SchemaArguments& arguments) {
  Workspace workspace(arguments.target);
  if (!workspace.settings().history.shared) {
    Fail(ErrorKind::kInvalid,
         "Canal's H2 files cannot be written; give both servers one canal.instance.tsdb.url in "
         "MySQL");
  }
  const size_t count =
      history::ExportToCanal(workspace.archive(), workspace.record().LiveCursors());
  if (count == 0) {
    Fail(ErrorKind::kRefused,
         "no cursor has a time yet, which Canal needs; let a consumer acknowledge a transaction");
  }
  PrintLine(fmt::format("Canal's tables have the definitions at {} {}.", count,
                        count == 1 ? "cursor" : "cursors"));
  return kSuccess;
}

}  // namespace millrace::cli
