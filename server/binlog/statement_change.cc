#include "server/binlog/statement_change.h"

#include <algorithm>

#include "proto/error.h"

namespace millrace::binlog {
namespace {

using Kind = tsdb::StatementKind;

ChangeType TypeOf(Kind kind) {
  switch (kind) {
    case Kind::kCreateTable:
      return ChangeType::kCreate;
    case Kind::kAlterTable:
      return ChangeType::kAlter;
    case Kind::kDropTable:
      return ChangeType::kErase;
    case Kind::kTruncateTable:
      return ChangeType::kTruncate;
    case Kind::kRenameTable:
      return ChangeType::kRename;
    case Kind::kCreateIndex:
      return ChangeType::kCreateIndex;
    case Kind::kDropIndex:
      return ChangeType::kDropIndex;
    case Kind::kInsert:
      return ChangeType::kInsert;
    case Kind::kUpdate:
      return ChangeType::kUpdate;
    case Kind::kDelete:
      return ChangeType::kDelete;
    default:
      return ChangeType::kQuery;
  }
}

}  // namespace

std::optional<TextChange> ChangeOf(const tsdb::Statement& statement,
                                   const tsdb::StatementSummary& summary, bool in_transaction,
                                   const DecodeOptions& options) {
  const Kind kind = summary.kind;
  if (kind == Kind::kHarmless || kind == Kind::kAlterDatabase) return std::nullopt;
  const auto wanted = std::ranges::find_if(summary.tables, [&](const tsdb::TableName& name) {
    return options.tables.Allows(name.database, name.table);
  });
  if (!summary.tables.empty() && wanted == summary.tables.end()) return std::nullopt;

  const bool is_dml = kind == Kind::kInsert || kind == Kind::kUpdate || kind == Kind::kDelete ||
                      kind == Kind::kOtherWrite || (kind == Kind::kUnknown && in_transaction);
  if ((is_dml || summary.fills_table) && !options.statements_as_text) {
    Fail(ErrorKind::kRefused,
         "a change of {} was logged as a statement, so its rows are not in the binlog; keep "
         "binlog_format at ROW in every session, and set millrace.instance.statement.text=true "
         "(--statements for tail and decode) to pass such statements on as text",
         summary.tables.empty() ? "tables that it does not name" : wanted->ToString());
  }

  const ChangeType type = TypeOf(kind);
  const config::FilterSettings& drop = options.drop;
  if (drop.drop_query_ddl || (is_dml && drop.drop_query_dml) ||
      (!is_dml && type == ChangeType::kQuery && drop.drop_query_dcl)) {
    return std::nullopt;
  }
  TextChange change{.type = type,
                    .is_ddl = !is_dml,
                    .sql = statement.sql,
                    .default_database = statement.database,
                    .database = summary.database};
  if (summary.tables.empty()) return change;
  change.database = summary.tables.front().database;
  change.table = summary.tables.front().table;
  change.further_tables.assign(summary.tables.begin() + 1, summary.tables.end());
  return change;
}

}  // namespace millrace::binlog
