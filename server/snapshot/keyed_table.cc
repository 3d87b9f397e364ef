#include "server/snapshot/keyed_table.h"

#include <algorithm>
#include <map>

#include "base/byte_reader.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "server/rows/selected.h"
#include "server/source/live_schema.h"
#include "tsdb/lexer.h"

namespace millrace::snapshot {
namespace {

constexpr size_t kMostConditionBytes = size_t{64} << 10;

struct Index {
  std::vector<std::pair<std::string, bool>> parts;  // A column, and whether it descends.
  bool is_usable = true;
};
using Indexes = std::map<std::string, Index>;

Indexes ReadUniqueIndexes(mysql::RowSession& session, const tsdb::TableName& name) {
  Indexes indexes;
  for (const mysql::RowSession::Row& row : session.Query(
           "SELECT index_name, column_name, collation, nullable FROM information_schema.statistics "
           "WHERE non_unique = 0 AND " +
           mysql::TableCondition(name) + " ORDER BY seq_in_index")) {
    Index& index = indexes[row.at(0)];
    index.parts.emplace_back(row.at(1), row.at(2) == "D");
    index.is_usable &= !row[1].empty() && row.at(3) != "YES";
  }
  std::erase_if(indexes, [](const auto& each) { return !each.second.is_usable; });
  return indexes;
}

// Chooses the key to read by. MariaDB adds the end of a row's period to each unique key, but lists
// it only if it was declared.
Index KeyAmong(const Indexes& indexes, const tsdb::Column* row_end, Versions versions) {
  Index key = indexes.contains("PRIMARY") ? indexes.at("PRIMARY") : indexes.begin()->second;
  if (row_end == nullptr) return key;
  const std::pair part(row_end->name, false);
  if (versions == Versions::kCurrent) {
    std::erase(key.parts, part);
  } else if (std::ranges::count(key.parts, part) == 0) {
    key.parts.push_back(part);
  }
  return key;
}

[[noreturn]] void FailOnCondition(const tsdb::TableName& name) {
  Fail(ErrorKind::kRefused,
       "--where needs a primary key, or a unique key of NOT NULL columns, and {} has none; order "
       "that table without --where",
       name.ToString());
}

}  // namespace

bool IsSystemSchema(std::string_view database) {
  return database == "mysql" || database == "sys" || database == "information_schema" ||
         database == "performance_schema";
}

const tsdb::Column* RowEndOf(const tsdb::Table& table) {
  const auto found = std::ranges::find_if(table.columns, &tsdb::Column::is_row_end);
  return found == table.columns.end() ? nullptr : &*found;
}

void RequireLoadable(const KeyedTable& table, bool has_condition) {
  const tsdb::Table& model = table.model();
  if (const tsdb::Column* end = RowEndOf(model); end && end->type == tsdb::ColumnType::kBigInt) {
    Fail(ErrorKind::kRefused,
         "{} is versioned by transaction ids, so MariaDB logs its changes as statements; leave it "
         "out",
         model.name.ToString());
  }
  if (has_condition && table.key().empty() && !model.mariadb.is_sequence)
    FailOnCondition(model.name);
}

Survey Survey::Of(mysql::RowSession& session,
                  const std::function<bool(const tsdb::TableName&)>& wanted) {
  if (const std::string image = session.Value("@@GLOBAL.binlog_row_image"); image != "FULL")
    Fail({ErrorKind::kRefused, Cause::kSnapshot},
         "a snapshot needs binlog_row_image=FULL, and the source has {}", image);
  Survey survey;
  for (const mysql::RowSession::Row& row : session.Query(
           "SELECT table_schema, table_name, table_rows, table_type FROM information_schema.tables "
           "WHERE table_type <> 'VIEW' AND "
           "table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')")) {
    const tsdb::TableName name{row.at(0), row.at(1)};
    if (!wanted(name)) continue;
    (row.at(3) == "SEQUENCE" ? survey.sequences : survey.tables).push_back(name);
    survey.rows += NumberOrZero(row.at(2));
  }
  std::ranges::sort(survey.tables);
  return survey;
}

void CheckCondition(mysql::RowSession& session, const tsdb::TableName& name,
                    const std::string& where) {
  if (ReadUniqueIndexes(session, name).empty()) FailOnCondition(name);
  try {
    session.Query(
        fmt::format("SELECT 1 FROM {} WHERE ({}\n) LIMIT 0", mysql::QuoteTable(name), where));
  } catch (const mysql::ServerError& error) {
    Fail(ErrorKind::kInvalid, "--where does not fit {}: {}", name.ToString(), error.reason());
  }
}

std::vector<std::string> ReadKeyColumns(mysql::RowSession& session, const tsdb::TableName& name) {
  const Indexes indexes = ReadUniqueIndexes(session, name);
  if (indexes.empty()) return {};
  std::vector<std::string> columns;
  for (const auto& [column, descends] : KeyAmong(indexes, nullptr, Versions::kAll).parts)
    columns.push_back(column);
  return columns;
}

void CheckCondition(const std::string& where) {
  if (where.size() > kMostConditionBytes)
    Fail(ErrorKind::kInvalid, "--where is longer than 64 KiB");
  const tsdb::Statement statement{.sql = where, .server_version = UINT16_MAX * 16};
  tsdb::Lexer lexer(statement);
  int depth = 0;
  for (tsdb::Token token = lexer.Next(); token && depth >= 0; token = lexer.Next()) {
    if (token.kind != tsdb::TokenKind::kSymbol) continue;
    if (token.text == ";") depth = INT32_MIN / 2;
    depth += static_cast<int>(token.text == "(") - static_cast<int>(token.text == ")");
  }
  if (depth != 0)
    Fail(ErrorKind::kInvalid,
         "--where must be one expression, with matching parentheses and no semicolon");
}

KeyedTable::KeyedTable(mysql::RowSession& session, std::shared_ptr<const tsdb::Table> model,
                       Versions versions)
    : model_(std::move(model)),
      quoted_name_(mysql::QuoteTable(model_->name)),
      has_history_(versions == Versions::kAll && RowEndOf(*model_) != nullptr) {
  const tsdb::TableName& name = model_->name;
  const Indexes indexes = ReadUniqueIndexes(session, name);
  if (indexes.empty()) return;
  is_primary_ = indexes.contains("PRIMARY");
  std::map<std::string, std::string> collations;
  std::map<std::string, std::string> types;
  for (const mysql::RowSession::Row& row :
       session.Query("SELECT column_name, collation_name, column_type "
                     "FROM information_schema.columns WHERE " +
                     mysql::TableCondition(name))) {
    collations[row.at(0)] = row.at(1);
    types[row.at(0)] = row.at(2);
  }
  for (const auto& [part, descends] : KeyAmong(indexes, RowEndOf(*model_), versions).parts) {
    const tsdb::Column* column = source::FindColumn(*model_, part);
    if (column == nullptr)
      Fail(ErrorKind::kRefused,
           "the key of {} has the column {}, which it lacks at the stream's position",
           name.ToString(), part);
    key_.push_back(column - model_->columns.data());
    descends_.push_back(descends);
    labels_.push_back(mysql::LabelsIn(types[part]).size());
    signature_ += fmt::format("{} {} {} {} {},", part, column->type_text, column->charset,
                              collations[part], descends ? "DESC" : "ASC");
  }
}

std::string KeyedTable::From() const {
  return fmt::format("FROM {}{}{}", quoted_name_, has_history_ ? " FOR SYSTEM_TIME ALL" : "",
                     is_primary_ ? " FORCE INDEX (PRIMARY)" : "");
}

std::string KeyedTable::Select(const rows::RowLayout& layout) const {
  std::vector<std::string> forms;
  for (const tsdb::Column& column : model_->columns) {
    const size_t index = forms.size();
    const bool is_needed = layout.Wants(index) || std::ranges::count(key_, index) > 0;
    forms.push_back(is_needed ? rows::SelectedForm(column, QuoteName(column.name)) : "NULL");
  }
  return "SELECT " + Join(forms, ", ");
}

std::string KeyedTable::SelectKey() const {
  std::vector<std::string> forms;
  forms.reserve(key_.size());
  for (const size_t index : key_) {
    const tsdb::Column& column = model_->columns[index];
    forms.push_back(rows::SelectedForm(column, QuoteName(column.name)));
  }
  return "SELECT " + Join(forms, ", ");
}

std::string KeyedTable::OrderBy() const {
  std::vector<std::string> parts;
  parts.reserve(key_.size());
  for (size_t part = 0; part < key_.size(); ++part)
    parts.push_back(QuoteName(model_->columns[key_[part]].name) + (descends_[part] ? " DESC" : ""));
  return "ORDER BY " + Join(parts, ", ");
}

std::vector<std::string> KeyedTable::Literals(std::string_view packed_key) const {
  const auto values = mysql::ValuesOf(packed_key);
  if (values.size() != key_.size() ||
      std::ranges::count(values, std::optional<std::string_view>()) > 0)
    Fail(ErrorKind::kRefused, "the key of {} has changed", model_->name.ToString());
  std::vector<std::string> literals;
  literals.reserve(key_.size());
  for (size_t part = 0; part < key_.size(); ++part)
    literals.push_back(rows::SelectedLiteral(model_->columns[key_[part]], *values[part]));
  return literals;
}

std::string KeyedTable::Compare(size_t part, char relation, const std::string& literal) const {
  constexpr size_t kMostListed = 4096;
  constexpr size_t kBitsOfDouble = 53;
  const tsdb::Column& column = model_->columns[key_[part]];
  std::string name = QuoteName(column.name);
  const bool is_set = column.type == tsdb::ColumnType::kSet;
  if (is_set && labels_[part] > kBitsOfDouble) {
    // A bare SET compares as a double, and its 64th member makes it negative.
    name = rows::SelectedForm(column, name);
  } else if (is_set || column.type == tsdb::ColumnType::kEnum) {
    // After a plain equality, MySQL would sort all that is left.
    if (relation == '=') return fmt::format("{0} IN ({1},{1})", name, literal);
    // An ENUM or SET index serves only equality, so with < or > each chunk would scan all of it.
    const uint64_t values = is_set ? uint64_t{1} << labels_[part] : labels_[part] + 1;
    const uint64_t own = NumberOrZero(literal);
    const uint64_t end = relation == '<' ? own : values;
    if (values <= kMostListed) {
      std::vector<std::string> listed;
      for (uint64_t value = relation == '<' ? 0 : own + 1; value < end; ++value)
        listed.push_back(std::to_string(value));
      return listed.empty() ? "FALSE" : fmt::format("{} IN ({})", name, Join(listed, ","));
    }
  }
  return fmt::format("{} {} {}", name, relation, literal);
}

// Compares part by part, because MySQL uses no index range for (a, b) > (1, 2).
std::string KeyedTable::Beyond(std::string_view packed_key, bool later) const {
  const std::vector<std::string> literals = Literals(packed_key);
  std::vector<std::string> ways;
  std::string equal_so_far;
  for (size_t part = 0; part < key_.size(); ++part) {
    ways.push_back(equal_so_far +
                   Compare(part, later == descends_[part] ? '<' : '>', literals[part]));
    equal_so_far += Compare(part, '=', literals[part]) + " AND ";
  }
  return "(" + Join(ways, " OR ") + ")";
}

std::string KeyedTable::After(std::string_view packed_key) const {
  return packed_key.empty() ? "TRUE" : Beyond(packed_key, true);
}

std::string KeyedTable::UpTo(std::string_view packed_key) const {
  return packed_key.empty()
             ? "TRUE"
             : fmt::format("({} OR {})", Beyond(packed_key, false), Equals(packed_key));
}

std::string KeyedTable::Equals(std::string_view packed_key) const {
  std::vector<std::string> parts = Literals(packed_key);
  for (size_t part = 0; part < key_.size(); ++part) parts[part] = Compare(part, '=', parts[part]);
  return "(" + Join(parts, " AND ") + ")";
}

std::string KeyedTable::KeyOf(std::string_view row) const {
  const auto values = mysql::ValuesOf(row);
  std::string packed;
  for (const size_t column : key_) AppendNullable(packed, values.at(column));
  return packed;
}

}  // namespace millrace::snapshot
