#include "server/binlog/collector.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "server/binlog/statement_change.h"

namespace millrace::binlog {
namespace {

using Operation = rows::RowOperation;

constexpr size_t kTableIdSize = 6;
constexpr uint16_t kEndOfStatement = 0x01;

}  // namespace

Collector::Collector(TableCatalog& catalog, const DecodeOptions& options, DdlContext* ddl_context)
    : catalog_(catalog),
      options_(options),
      ddl_context_(ddl_context),
      held_(options.spool_folder) {}

void Collector::OnStart(const GroupReader& reader) {
  reader_ = &reader;
  acknowledged_ = false;
  held_.Clear();
  tables_.clear();
  rows_query_.reset();
  context_.clear();
}

void Collector::OnStatement(const Event& event, const QueryEvent& query) {
  const tsdb::Statement statement = ToStatement(query, reader_->server_version());
  const tsdb::StatementSummary summary = tsdb::Summarize(statement);
  std::optional<TextChange> change;
  if (!passing_over()) {
    change =
        ChangeOf(statement, summary, reader_->group().transactional, catalog_.schema(), options_);
  }
  if (change && options_.exact)
    change->session = SessionVariables(event, query, reader_->server_version());
  if (ddl_context_ != nullptr) {
    ddl_context_->Describe({event, query, statement, summary, *reader_, catalog_.schema()},
                           change ? &*change : nullptr);
  }
  if (summary.shapes_schema()) catalog_.Apply(statement, event, *reader_);
  catalog_.sink().NoteStatement(statement, summary);
  if (change) {
    for (PlacedText& text : context_) {
      held_.AddText(text.place, {.sql = std::move(text.sql), .table = ""});
    }
    held_.AddText(event.place, *change);
  }
  context_.clear();
}

void Collector::OnEvent(const Event& event) {
  if (passing_over()) return;
  switch (event.type) {
    case EventType::kTableMap: {
      rows::TableMapHead map = rows::ParseTableMapHead(event.body);
      map.of_mariadb = tsdb::IsMariaDb(reader_->server_version());
      tables_.emplace_back(map.table_id, &catalog_.Note(map));
      return;
    }
    case EventType::kWriteRows:
      return OnRows(event, {Operation::kInsert});
    case EventType::kUpdateRows:
      return OnRows(event, {Operation::kUpdate});
    case EventType::kDeleteRows:
      return OnRows(event, {Operation::kDelete});
    case EventType::kPartialUpdateRows:
      return OnRows(event, {.operation = Operation::kUpdate, .partial_json = true});
    case EventType::kWriteRowsV1:
      return OnRows(event, {.operation = Operation::kInsert, .has_extra_data = false});
    case EventType::kUpdateRowsV1:
      return OnRows(event, {.operation = Operation::kUpdate, .has_extra_data = false});
    case EventType::kDeleteRowsV1:
      return OnRows(event, {.operation = Operation::kDelete, .has_extra_data = false});
    case EventType::kRowsQuery:
      if (!options_.drop.drop_query_dml) {
        ByteReader in(event.body);
        in.Skip(1);  // A length that wraps at 256.
        rows_query_ = {event.place, ClientText(reader_->group().session, in.rest())};
      }
      return;
    case EventType::kAnnotateRows:
      if (!options_.drop.drop_query_dml) {
        rows_query_ = {event.place, ClientText({}, event.body), false};
      }
      return;
    default:
      if (options_.statements_as_text && !options_.drop.drop_query_dml) {
        context_.push_back({event.place, ContextStatement(event)});
      }
  }
}

bool Collector::Drops(Operation operation) const {
  if (operation == Operation::kInsert) return options_.drop.drop_inserts;
  return operation == Operation::kUpdate ? options_.drop.drop_updates : options_.drop.drop_deletes;
}

void Collector::OnRows(const Event& event, rows::RowsFormat format) {
  ByteReader in(event.body);
  const uint64_t table_id = in.LittleEndian(kTableIdSize);
  const bool ends_statement = (in.U16() & kEndOfStatement) != 0;
  const auto mapped = std::find_if(tables_.rbegin(), tables_.rend(),
                                   [table_id](const auto& map) { return map.first == table_id; });
  if (mapped == tables_.rend()) {
    Fail(ErrorKind::kCorrupt, "rows name the table id {}, which no table map gave", table_id);
  }
  if (rows_query_) AddRowsQuery();
  if (TableCatalog::Entry& table = *mapped->second;
      (table.allowed || (table.cascades && format.operation != Operation::kInsert)) &&
      !Drops(format.operation)) {
    catalog_.Prepare(table, *reader_);
    held_.AddRows(event, format, table.prepared);
  }
  if (ends_statement) tables_.clear();
}

// The statement's text holds row values, so it is delivered only if its table is, and never past a
// column filter or a mask. MySQL maps a statement's own table first, before those of triggers.
// MariaDB may log a trigger's statement instead, so there the text can be about any of the tables.
void Collector::AddRowsQuery() {
  PlacedText text = *std::exchange(rows_query_, std::nullopt);
  const TableCatalog::Entry& named = *tables_.front().second;
  if (!named.allowed || options_.masks->IsNamedIn(text.sql)) return;
  for (const auto& [id, table] : tables_) {
    if (!table->allowed && (!text.names_table || options_.masks->Concerns(table->name))) return;
    if (!table->allowed) continue;
    catalog_.Prepare(*table, *reader_);
    if (table->hides_columns) return;
  }
  const tsdb::TableName name = text.names_table ? named.prepared->layout.name() : tsdb::TableName();
  held_.AddText(text.place,
                {.sql = std::move(text.sql), .database = name.database, .table = name.table});
}

}  // namespace millrace::binlog
