#include <set>

#include "proto/error.h"
#include "proto/text.h"
#include "server/cli/schema_script.h"
#include "server/cli/workspace.h"
#include "server/destination/destination.h"
#include "server/history/canal_export.h"
#include "server/history/drift.h"
#include "server/history/start.h"
#include "server/history/supply.h"
#include "tsdb/table_text.h"

namespace millrace::cli {
namespace {

using coordinator::DestinationRecord;

constexpr size_t kShortId = 12;

tsdb::TableName ParseTableName(std::string_view text) {
  const bool quoted = text.size() > 1 && text.starts_with('`') && text.ends_with('`');
  if (quoted) text = text.substr(1, text.size() - 2);
  const std::string_view separator = quoted ? "`.`" : ".";
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) {
    Fail(ErrorKind::kInvalid, "a table is named schema.table, or `schema`.`table`");
  }
  return {std::string(text.substr(0, at)), std::string(text.substr(at + separator.size()))};
}

bool Concerns(const tsdb::Change& change, const tsdb::TableName& table) {
  if (change.defined) return change.defined == table;
  const tsdb::StatementSummary summary = tsdb::Summarize(change.statement);
  return summary.kind == tsdb::StatementKind::kUnknown || summary.database == table.database ||
         std::ranges::count(summary.tables, table) > 0;
}

// Each stored cursor that has a schema version, with a name for people.
struct Holder {
  std::string label;
  std::optional<int16_t> client_id;  // Nothing for the start.
  Cursor cursor;
};

std::vector<Holder> HoldersOf(const DestinationRecord& record) {
  std::vector<Holder> holders;
  if (record.start && !record.consumers.contains(coordinator::kCanalClientId)) {
    holders.push_back({"the start", std::nullopt, *record.start});
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor && !consumer.cursor->foreign()) {
      holders.push_back({fmt::format("client {}", id), id, *consumer.cursor});
    }
  }
  return holders;
}

// With none, it still makes a server try its stopped streams again at once.
void StoreCursors(Workspace& workspace, const std::vector<Holder>& changed) {
  workspace.Edit([&changed](DestinationRecord& record) {
    for (const Holder& holder : changed) {
      if (!holder.client_id) {
        record.start = holder.cursor;
      } else if (const auto found = record.consumers.find(*holder.client_id);
                 found != record.consumers.end()) {
        found->second.cursor = holder.cursor;
        found->second.edit = record.edits;
      }
    }
  });
}

// Goes through the holders. One that is refused, as an abandoned consumer may be, stops no other.
bool ForEach(const std::vector<Holder>& holders, const std::function<void(const Holder&)>& action) {
  bool all_done = true;
  for (const Holder& holder : holders) {
    try {
      action(holder);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      PrintLine(fmt::format("{}: {}", holder.label, error.what()));
      all_done = false;
    }
  }
  return all_done;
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
    Fail(ErrorKind::kRefused, "{} is not known at {}: {}", name.ToString(), position.ToString(),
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
  const std::string& destination = workspace.settings().name;
  std::set<std::string> shown;  // Consumers that began apart each record the same DDL.
  for (const tsdb::VersionRecord& head : store.ListVersions(destination, std::nullopt)) {
    std::string what = "all definitions, as read at a start";
    if (!head.parent.empty()) {
      const std::optional<tsdb::VersionRecord> record = store.FindVersion(destination, head.id);
      if (!record || !shown.insert(record->identity + record->content).second) continue;
      const tsdb::Change change = tsdb::ChangeOf(*record);
      if (table && !Concerns(change, *table)) continue;
      what = change.defined ? "definition of " + change.defined->ToString() + ": "
                            : "in " + QuoteName(change.statement.database) + ": ";
      what += change.statement.sql;
    }
    const Position after = tsdb::OriginOf(head).after;
    PrintLine(fmt::format("{}  {}  {}", head.id.substr(0, kShortId),
                          FormatTime(after.timestamp != 0 ? after.timestamp : head.stored_at),
                          after.ToString()));
    PrintLine("  " + what);
  }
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

ExitCode SetSchema(const SchemaArguments& arguments) {
  history::Supply supply{ParseTableName(arguments.table)};
  Workspace workspace(arguments.target);
  supply.create = {.sql = ReadCreateTable(arguments.file),
                   .database = supply.table.database,
                   .server_version = workspace.source().facts().version,
                   .server_charset = workspace.source().facts().charset};
  tsdb::Schema trial = workspace.archive().Open(workspace.NewestCursor().schema_version).schema();
  trial.DefineTable(supply.table, supply.create);
  if (const auto table = trial.Find(supply.table); !table->known()) {
    Fail(ErrorKind::kInvalid, "{} is not understood: {}", arguments.file.string(),
         table->unknown_reason);
  }

  const std::vector<Holder> holders = HoldersOf(workspace.record());
  binlog::DecodeOptions options = destination::OptionsOf(workspace.settings());
  std::optional<Position> needed_at;
  const bool all_done = ForEach(holders, [&](const Holder& holder) {
    if (needed_at) return;  // Another consumer's need may be of another time.
    options.tables.subscription = filter::TablePatterns(
        holder.client_id ? workspace.record().consumers.at(*holder.client_id).filter : "");
    needed_at = history::SupplyWhereNeeded(workspace.source_settings(), workspace.archive(),
                                           holder.cursor, options, supply);
  });
  if (needed_at) {
    StoreCursors(workspace, {});
    PrintLine("The definition fits the rows that lacked one, and holds from " +
              needed_at->ToString());
    return kSuccess;
  }
  if (!all_done) return kFailure;

  PrintLine(
      "No stream lacks a definition of this table. It would be replaced from each cursor on.");
  if (!arguments.confirmed) return AskForConfirmation();
  std::vector<Holder> changed = holders;
  for (Holder& holder : changed) {
    holder.cursor =
        history::SupplyAtCursor(workspace.source(), workspace.archive(), holder.cursor, supply);
  }
  StoreCursors(workspace, changed);
  PrintLine("The definition was replaced.");
  return kSuccess;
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
  PrintLine(fmt::format("Canal's meta_snapshot now has the definitions at {} {}.", count,
                        count == 1 ? "cursor" : "cursors"));
  return kSuccess;
}

}  // namespace millrace::cli
