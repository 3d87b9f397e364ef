#include <set>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "server/cli/admin_context.h"
#include "server/cli/named_cursor.h"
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

bool Opens(const history::SchemaHistory& schemas, const std::string& version) {
  schemas.store().Id();  // Being refused by the store is not the lack of a version.
  try {
    schemas.Open(version);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return false;
  }
}

}  // namespace

ExitCode ShowSchema(const SchemaArguments& arguments) {
  const tsdb::TableName name = ParseTableName(arguments.table);
  AdminContext context(arguments.target);
  const bool at_cursor = arguments.position.empty();
  const Position position =
      at_cursor ? context.NewestCursor().position : context.Locate(arguments.position);
  const tsdb::Schema schema =
      at_cursor ? context.schemas().Open(context.NewestCursor().schema_version).schema()
                : history::SchemaAt(context.source(), context.schemas(), position,
                                    context.record().LiveCursors());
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
  AdminContext context(arguments.target);
  tsdb::HistoryStore& store = context.schemas().store();
  const std::string destination = context.schemas().destination();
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
  AdminContext context(arguments.target);
  const Cursor cursor = context.NewestCursor();
  source::Checkpoint model{cursor.position, context.schemas().Open(cursor.schema_version).schema()};
  const history::Drift drift = history::FindDrift(
      context.source(), model, destination::OptionsOf(context.settings()).tables);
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
  AdminContext context(arguments.target);
  context.HoldOffPruning();
  std::vector<NamedCursor> changed;
  const bool all_done = ForEach(NamedCursorsOf(context.record()), [&](const NamedCursor& named) {
    const Cursor& cursor = named.cursor;
    if (Opens(context.schemas(), cursor.schema_version)) {
      return PrintLine(named.label + ": its schema version is there");
    }
    const std::string version =
        history::StartAt(context.source(), context.schemas(), cursor.position).schema_version;
    if (version == cursor.schema_version) {
      return PrintLine(named.label + ": its schema version was rebuilt from the binlog");
    }
    changed.push_back(named);
    changed.back().cursor.schema_version = version;
    PrintLine(named.label + ": it was given a new schema version for the same position");
  });
  StoreCursors(context, changed);
  return all_done ? kSuccess : kFailure;
}

ExitCode ExportSchemaToCanal(const SchemaArguments& arguments) {
  AdminContext context(arguments.target);
  if (!context.settings().history.shared) {
    Fail(ErrorKind::kInvalid,
         "Canal's H2 files cannot be written; give both servers one canal.instance.tsdb.url in "
         "MySQL");
  }
  const size_t count = history::ExportToCanal(context.schemas(), context.record().LiveCursors());
  if (count == 0) {
    Fail(ErrorKind::kRefused,
         "no cursor has a time yet, which Canal needs; let a consumer acknowledge a transaction");
  }
  PrintLine(fmt::format("Canal's tables have the definitions at {} {}.", count,
                        count == 1 ? "cursor" : "cursors"));
  return kSuccess;
}

}  // namespace millrace::cli
