#include "tsdb/schema.h"

#include <algorithm>

#include "base/error.h"
#include "tsdb/charset.h"
#include "tsdb/fold_case.h"
#include "tsdb/mentions.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/sql_mode.h"
#include "tsdb/table_change.h"

namespace millrace::tsdb {
namespace {

using enum StatementKind;

std::string CanonicalCharset(std::string_view name) {
  const Charset* charset = FindCharset(name);
  return std::string(charset == nullptr ? "" : charset->name);
}

// Whether the server may have generated the text. It does so for CREATE ... SELECT, for a generated
// primary key, and for LIKE of a temporary table.
bool MayBePrinted(const ParsedStatement& parsed, const Statement& statement) {
  constexpr uint32_t kFirstToMarkSelect = 80021;
  const std::vector<ColumnClause>& columns = parsed.change.columns;
  const bool is_laid_out = (statement.sql.starts_with("CREATE TABLE ") ||
                            statement.sql.starts_with("CREATE OR REPLACE TABLE ")) &&
                           statement.sql.find(" (\n  ") != std::string::npos;
  if (!is_laid_out || columns.empty() || std::ranges::any_of(columns, IsHandWritten)) return false;
  const bool shows_each_case = statement.has_xid && statement.server_version >= kFirstToMarkSelect;
  return !shows_each_case || parsed.starts_transaction || statement.thread_specific ||
         columns.front().definition.column.name == "my_row_id";
}

// Generated text lacks the table's charset for LIKE of a temporary table, and in some SQL modes.
bool MayHideCharset(const ParsedStatement& parsed, const Statement& statement) {
  const bool copies_temporary =
      statement.thread_specific && parsed.change.engine && !parsed.starts_transaction;
  return MayBePrinted(parsed, statement) &&
         (copies_temporary || (statement.sql_mode & sql_mode::kHidesTableOptions) != 0);
}

// Why the effect of a statement cannot be worked out; empty if it can.
std::string Obstacle(const ParsedStatement& parsed, const Statement& statement) {
  if (statement.charset_in_doubt)
    return "its names may be in UTF-8 or in the client's character set";
  return statement.failed ? "it failed part of the way" : parsed.problem;
}

// The default character set that a CREATE or ALTER DATABASE sets; empty if that is not clear.
std::string NewDatabaseCharset(const ParsedStatement& parsed, const Statement& statement) {
  const Charsets& charsets = parsed.database_charsets;
  if (charsets.size() > 1 || !Obstacle(parsed, statement).empty()) return "";
  const bool inherits = charsets.empty() || charsets.contains("");
  return inherits ? CanonicalCharset(statement.server_charset) : *charsets.begin();
}

void ForgetTable(std::shared_ptr<const Table>& table, const std::string& reason) {
  if (!table->known()) return;
  table = std::make_shared<const Table>(Table{.name = table->name, .unknown_reason = reason});
}

}  // namespace

std::shared_ptr<const Table> Schema::Find(const TableName& name) const {
  const Database* database = FindDatabase(name.database);
  if (database == nullptr) return nullptr;
  const auto table = database->tables.find(Fold(name.table));
  return table == database->tables.end() ? nullptr : table->second;
}

std::vector<std::shared_ptr<const Table>> Schema::Tables() const {
  std::vector<std::shared_ptr<const Table>> tables;
  for (const auto& [database_name, database] : databases_) {
    for (const auto& [name, table] : database.tables) tables.push_back(table);
  }
  return tables;
}

void Schema::Apply(const Statement& statement) {
  const ParsedStatement parsed = Parse(statement);
  const StatementSummary& summary = parsed.summary;
  if (!summary.shapes_schema()) return;
  const std::string obstacle = Obstacle(parsed, statement);

  if (summary.kind == kUnknown) {
    ForgetMentioned(statement, "a statement may have changed it: " + obstacle);
  } else if (summary.kind == kCreateDatabase) {
    ApplyCreateDatabase(parsed, statement);
  } else if (summary.kind == kAlterDatabase) {
    if (!obstacle.empty() || !parsed.database_charsets.empty()) {
      databases_[Fold(summary.database)].charset = NewDatabaseCharset(parsed, statement);
    }
  } else if (summary.kind == kDropDatabase) {
    if (obstacle.empty()) {
      databases_.erase(Fold(summary.database));
    } else {
      Forget(databases_[Fold(summary.database)], "DROP DATABASE: " + obstacle);
    }
  } else if (summary.kind == kCreateTable) {
    ApplyCreateTable(parsed, statement);
  } else if (!parsed.table.table.empty()) {
    ApplyAlterTable(parsed, statement);
  } else if (summary.names_view) {
    for (const TableName& name : parsed.views) {
      // With IF [NOT] EXISTS, a view statement that names a table is logged, but does nothing.
      if (Find(name) != nullptr) continue;
      if (parsed.drops_views && obstacle.empty()) {
        Remove(name);
      } else if (!parsed.drops_views) {
        DefineView(name);
      }
    }
  } else if (!obstacle.empty()) {
    for (const TableName& name : summary.tables) {
      if (summary.kind == kDropTable && Find(name) == nullptr) continue;
      MarkUnknown(name, "DROP or RENAME: " + obstacle);
    }
  } else if (summary.kind == kDropTable) {
    for (const TableName& name : summary.tables) {
      // With IF EXISTS, a DROP SEQUENCE that names a table is logged, but does nothing.
      const auto table = Find(name);
      const bool may_stay = parsed.drops_sequences && table && !table->mariadb.is_sequence;
      if (!IsView(name) && !may_stay) Remove(name);
    }
  } else {
    for (const auto& [from, to] : parsed.renames) {
      if (!parsed.if_exists || !IsAbsent(from)) Rename(from, to);
    }
  }
}

void Schema::DefineDatabase(const std::string& name, const std::string& charset) {
  databases_[Fold(name)].charset = CanonicalCharset(charset);
}

void Schema::DefineTable(const TableName& name, const Statement& create) {
  Statement statement = create;
  if (statement.database.empty()) statement.database = name.database;
  const ParsedStatement parsed = Parse(statement);
  if (parsed.summary.kind == kCreateTable) {
    Create(name, parsed, statement);
  } else if (parsed.summary.names_view && !parsed.drops_views) {
    DefineView(name);  // SHOW CREATE TABLE answers for views too.
  } else {
    MarkUnknown(name, "its definition is not a CREATE TABLE");
  }
}

std::shared_ptr<const Table> Schema::Preview(const TableName& name, const Statement& create) const {
  Schema trial = *this;
  trial.DefineTable(name, create);
  return trial.Find(name);
}

void Schema::DefineView(const TableName& name) {
  Remove(name);
  databases_[Fold(name.database)].views.insert(Fold(name.table));
}

void Schema::MarkComplete() {
  complete_ = true;
  for (auto& [name, database] : databases_) database.complete = true;
}

void Schema::MarkUnknown(const TableName& name, const std::string& reason) {
  Put(name, {.unknown_reason = reason.empty() ? "no reason was given" : reason});
}

void Schema::Remove(const TableName& name) {
  const auto database = databases_.find(Fold(name.database));
  if (database == databases_.end()) return;
  database->second.tables.erase(Fold(name.table));
  database->second.views.erase(Fold(name.table));
}

std::string Schema::Fold(const std::string& name) const {
  return fold_names_ ? FoldCase(name) : name;
}

TableName Schema::Fold(const TableName& name) const {
  return {Fold(name.database), Fold(name.table)};
}

const Schema::Database* Schema::FindDatabase(const std::string& name) const {
  const auto database = databases_.find(Fold(name));
  return database == databases_.end() ? nullptr : &database->second;
}

std::string Schema::DatabaseCharset(const std::string& name) const {
  const Database* database = FindDatabase(name);
  return database == nullptr ? "" : database->charset;
}

bool Schema::IsView(const TableName& name) const {
  const Database* database = FindDatabase(name.database);
  return database != nullptr && database->views.contains(Fold(name.table));
}

bool Schema::IsAbsent(const TableName& name) const {
  const Database* database = FindDatabase(name.database);
  return (database == nullptr ? complete_ : database->complete) && !Find(name) && !IsView(name);
}

std::shared_ptr<const Table> Schema::FindKnown(const TableName& name) const {
  auto table = Find(name);
  if (table == nullptr) Fail(ErrorKind::kInvalid, "the model has no table {}", name.ToString());
  if (!table->known()) Fail(ErrorKind::kInvalid, "table {} is not known", name.ToString());
  return table;
}

void Schema::Put(const TableName& name, Table table) {
  table.name = Fold(name);
  Database& database = databases_[table.name.database];
  database.views.erase(table.name.table);
  auto& slot = database.tables[table.name.table];
  slot = std::make_shared<const Table>(std::move(table));
}

void Schema::ApplyCreateDatabase(const ParsedStatement& parsed, const Statement& statement) {
  const std::string name = Fold(parsed.summary.database);
  if (parsed.if_not_exists && !statement.has_xid && (databases_.contains(name) || !complete_)) {
    databases_.try_emplace(name);
    return;
  }
  databases_[name] = {.charset = NewDatabaseCharset(parsed, statement), .complete = true};
}

void Schema::ApplyCreateTable(const ParsedStatement& parsed, const Statement& statement) {
  const TableName& name = parsed.table;
  if (parsed.if_not_exists && !statement.has_xid) {
    if (Find(name) != nullptr || IsView(name)) return;
    const Database* database = FindDatabase(name.database);
    if (database == nullptr || !database->complete) {
      MarkUnknown(name, "CREATE TABLE IF NOT EXISTS: the table may have existed unseen");
      return;
    }
  }
  Create(name, parsed, statement);
}

void Schema::Create(const TableName& name, const ParsedStatement& parsed,
                    const Statement& statement) {
  try {
    if (const std::string obstacle = Obstacle(parsed, statement); !obstacle.empty()) {
      throw Error(ErrorKind::kInvalid, obstacle);
    }
    if (parsed.like) {
      if (statement.thread_specific) Fail(ErrorKind::kInvalid, "it copies a temporary table");
      Put(name, *FindKnown(*parsed.like));
      return;
    }
    const std::string charset =
        MayHideCharset(parsed, statement) ? "" : DatabaseCharset(name.database);
    Table table = ApplyChange({.charset = charset}, parsed.change, statement, charset);
    // The default engine is not logged, but DDL is a transaction only with InnoDB.
    if (statement.has_xid || parsed.starts_transaction) table.engine = Engine::kInnoDb;
    Put(name, std::move(table));
  } catch (const Error& error) {
    MarkUnknown(name, fmt::format("CREATE TABLE: {}", error.what()));
  }
}

void Schema::ApplyAlterTable(const ParsedStatement& parsed, const Statement& statement) {
  const TableName& name = parsed.table;
  if (const std::string obstacle = Obstacle(parsed, statement); !obstacle.empty()) {
    for (const TableName& each : parsed.summary.tables) {
      MarkUnknown(each, "ALTER TABLE: " + obstacle);
    }
    // The statement may have renamed the table to a name that the parser did not reach.
    if (Mentions(statement).may_rename_table()) ForgetCompleteness();
    return;
  }
  if (parsed.only_inspects || (parsed.if_exists && IsAbsent(name))) return;
  if (statement.thread_specific) {
    // The flag is also set by CONNECTION_ID(), so it does not prove that the table is temporary.
    if (Find(name) == nullptr) return;
    for (const TableName& each : parsed.summary.tables) {
      MarkUnknown(each, "ALTER TABLE: it may have meant a temporary table of the same name");
    }
    return;
  }

  const TableName& new_name = parsed.renames.empty() ? name : parsed.renames[0].second;
  if (const auto table = Find(name); table == nullptr ? !IsView(name) : table->known()) {
    try {
      Put(name,
          ApplyChange(*FindKnown(name), parsed.change, statement, DatabaseCharset(name.database)));
    } catch (const Error& error) {
      MarkUnknown(name, fmt::format("ALTER TABLE: {}", error.what()));
    }
  }
  if (Fold(new_name) != Fold(name)) Rename(name, new_name);
  ApplyPartitionMove(parsed);
}

bool Schema::Contradicts(const Statement& statement) const try {
  const ParsedStatement parsed = Parse(statement);
  if (parsed.summary.kind == StatementKind::kAlterTable && !statement.thread_specific &&
      Obstacle(parsed, statement).empty()) {
    ApplyChange(*FindKnown(parsed.table), parsed.change, statement, "");
  }
  return false;
} catch (const ColumnMisfit&) {
  return true;
} catch (const Error&) {
  return false;
}

void Schema::ApplyPartitionMove(const ParsedStatement& parsed) {
  if (parsed.absorbed) Remove(*parsed.absorbed);
  if (const auto whole = Find(parsed.table); whole && parsed.split_off) {
    Table part = *whole;
    part.partitioned = false;
    Put(*parsed.split_off, std::move(part));
  }
}

void Schema::Rename(const TableName& from, const TableName& to) {
  const bool is_view = IsView(from);
  const auto table = Find(from);
  Remove(from);
  if (const auto occupant = Find(to); occupant != nullptr && occupant->known()) {
    MarkUnknown(to, "RENAME: the model has a table of the new name already");
  } else if (is_view) {
    DefineView(to);
  } else if (table == nullptr) {
    MarkUnknown(to, "RENAME: the model has no table " + from.ToString());
  } else {
    Put(to, *table);
  }
}

void Schema::ForgetCompleteness() {
  complete_ = false;
  for (auto& [name, database] : databases_) database.complete = false;
}

void Schema::Forget(Database& database, const std::string& reason) {
  database.charset.clear();
  database.complete = false;
  database.views.clear();
  for (auto& [name, table] : database.tables) ForgetTable(table, reason);
}

void Schema::ForgetMentioned(const Statement& statement, const std::string& reason) {
  ForgetCompleteness();  // It may have made a table.
  const Mentions mentions(statement);
  for (auto& [database_name, database] : databases_) {
    if (mentions.MayConcernDatabase(database_name)) Forget(database, reason);
    for (auto& [name, table] : database.tables) {
      if (mentions.MayConcern(table->name)) ForgetTable(table, reason);
    }
  }
}

}  // namespace millrace::tsdb
