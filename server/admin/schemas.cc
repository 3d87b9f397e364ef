#include "server/admin/schemas.h"

#include <algorithm>
#include <set>

#include "base/crypto.h"
#include "server/admin/named_cursor.h"
#include "server/history/canal_export.h"
#include "server/history/start.h"
#include "tsdb/mentions.h"

namespace millrace::admin {
namespace {

bool Concerns(const tsdb::Change& change, const tsdb::TableName& table) {
  if (change.defined) return change.defined == table;
  const tsdb::StatementSummary summary = tsdb::Summarize(change.statement);
  return (summary.kind == tsdb::StatementKind::kUnknown &&
          tsdb::Mentions(change.statement).MayConcern(table)) ||
         summary.database == table.database || std::ranges::count(summary.tables, table) > 0;
}

bool Opens(const history::SchemaHistory& schemas, const std::string& version) {
  schemas.store().Id();  // Throws if the store refuses us, which is not a missing version.
  try {
    schemas.Open(version);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return false;
  }
}

}  // namespace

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

TableAt FindTable(AdminContext& context, const tsdb::TableName& name, const std::string& position) {
  const Position at = position.empty() ? context.NewestCursor().position : context.Locate(position);
  const tsdb::Schema schema =
      position.empty() ? context.SchemaOf(context.NewestCursor()) : context.SchemaAt(at);
  const auto table = schema.Find(name);
  if (!table || !table->known()) {
    Fail(ErrorKind::kRefused, "{} is not known at {}: {}", name.ToString(), at.Brief(),
         table ? table->unknown_reason : "there was no such table, or the account cannot see it");
  }
  return {at, *table};
}

void VisitSchemaLog(AdminContext& context, const std::optional<tsdb::TableName>& table,
                    const std::function<void(const SchemaLogEntry&)>& visit) {
  tsdb::HistoryStore& store = context.schemas().store();
  const std::string destination = context.schemas().destination();
  std::set<std::string> seen;  // Consumers that began at different places each record the same DDL.
  store.VisitVersions(destination, {}, [&](const tsdb::VersionRecord& head) {
    std::optional<tsdb::Change> change;
    if (!head.parent.empty()) {
      const std::optional<tsdb::VersionRecord> record = store.FindVersion(destination, head.id);
      if (!record || !seen.insert(Sha256(record->identity + record->content)).second) return;
      change = tsdb::ChangeOf(*record);
      if (table && !Concerns(*change, *table)) return;
    }
    const Position after = tsdb::OriginOf(head).after;
    visit({head.id, after, after.timestamp != 0 ? after.timestamp : head.stored_at,
           std::move(change)});
  });
}

history::Drift DiffSchema(AdminContext& context) {
  const Cursor cursor = context.NewestCursor();
  source::Checkpoint model{cursor.position, context.SchemaOf(cursor)};
  return history::FindDrift(context.source(), model, context.Options().tables);
}

bool RebuildSchema(AdminContext& context) {
  context.HoldOffPruning();
  std::vector<NamedCursor> changed;
  const bool all_done = ForEachCursor(context, [&](const NamedCursor& named) {
    const Cursor& cursor = named.cursor;
    if (Opens(context.schemas(), cursor.schema_version)) {
      return context.Note(named.label + ": its schema version is there");
    }
    const std::string version =
        history::StartAt(context.source(), context.schemas(), cursor.position).schema_version;
    if (version == cursor.schema_version) {
      return context.Note(named.label + ": its schema version was rebuilt from the binlog");
    }
    changed.push_back(named);
    changed.back().cursor.schema_version = version;
    context.Note(named.label + ": it was given a new schema version for the same position");
  });
  StoreCursors(context, changed);
  return all_done;
}

size_t ExportSchemaToCanal(AdminContext& context) {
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
  return count;
}

}  // namespace millrace::admin
