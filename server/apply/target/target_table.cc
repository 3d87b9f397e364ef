#include "server/apply/target/target_table.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <map>

#include "base/crypto.h"
#include "client/unit.h"
#include "server/apply/mapping.h"
#include "server/binlog/event_checker.h"
#include "tsdb/expression.h"
#include "tsdb/fold_case.h"
#include "tsdb/statement.h"

namespace millrace::apply {
namespace {

TypeFamily FamilyOf(const std::string& type) {
  using enum TypeFamily;
  static const std::map<std::string_view, TypeFamily> kFamilies = {
      {"decimal", kExactNumber}, {"year", kYear},           {"float", kFloat},
      {"double", kDouble},       {"date", kDate},           {"time", kTime},
      {"datetime", kDateTime},   {"timestamp", kTimestamp}, {"char", kChar},
      {"varchar", kText},        {"binary", kBinary}};
  if (const auto found = kFamilies.find(type); found != kFamilies.end()) return found->second;
  for (const char* shape : {"geometry", "point", "linestring", "polygon", "collection"}) {
    if (type.ends_with(shape)) return kGeometry;
  }
  return type.ends_with("int") ? kExactNumber : type.ends_with("text") ? kText : kOther;
}

void ReadColumns(mysql::SqlConnection& sql, const std::string& where, TargetTable& table) {
  constexpr size_t kMostBytesOfCharacter = 4;
  for (const SqlRow& row : sql.Query(
           "SELECT column_name, data_type, character_set_name, collation_name, column_type, "
           "is_nullable, extra, generation_expression, "
           "COALESCE(character_maximum_length, IF(numeric_scale IS NULL, 0, numeric_precision)), "
           "COALESCE(numeric_scale, datetime_precision) FROM information_schema.columns " +
           where + " ORDER BY ordinal_position")) {
    const std::string extra = ToLower(row.at(6));
    const bool is_virtual = boost::contains(extra, "virtual generated");
    TargetColumn column{.name = row.at(0),
                        .quoted = QuoteName(row.at(0)),
                        .type = ToLower(row.at(1)),
                        .charset = row.at(2),
                        .collation = row.at(3),
                        .definition = row.at(4),
                        .labels = mysql::LabelsIn(row.at(4)),
                        .nullable = row.at(5) == "YES",
                        .generated = is_virtual || boost::contains(extra, "stored generated"),
                        .updates_itself = boost::contains(extra, "on update"),
                        .is_virtual = is_virtual,
                        .family = FamilyOf(ToLower(row.at(1))),
                        .size = NumberOrZero(row.at(8)),
                        .scale = NumberOrZero(row.at(9))};
    if (column.type.ends_with("text")) column.size /= kMostBytesOfCharacter;
    if (column.generated) column.expression = row.at(7);
    table.columns.push_back(std::move(column));
  }
}

// information_schema lists the period's columns only if the table declares them.
Period FindOrAddPeriod(TargetTable& table) {
  const auto find = [&](std::string_view expression, const std::string& name) {
    const size_t index = std::ranges::find(table.columns, expression, &TargetColumn::expression) -
                         table.columns.begin();
    if (index == table.columns.size()) {
      table.columns.push_back({.name = name,
                               .quoted = QuoteName(name),
                               .type = "timestamp",
                               .generated = true,
                               .family = TypeFamily::kTimestamp});
    }
    table.columns[index].expression.clear();
    return index;
  };
  return {find("ROW START", "row_start"), find("ROW END", "row_end")};
}

// Whether the expression has a non-ASCII literal, which MySQL 5.7 may read in another character set
// at each later ALTER. Only MySQL's information_schema puts a backslash before a quote.
bool HasForeignLiteral(std::string_view expression) {
  bool in_name = false;
  return expression.find("\\'") != std::string_view::npos &&
         std::ranges::any_of(expression, [&in_name](char c) {
           in_name ^= c == '`';
           return !in_name && (c & 0x80) != 0;
         });
}

void FindSessionColumns(mysql::SqlConnection& sql, const std::string& where, TargetTable& table) {
  std::vector<bool> depends(table.columns.size());
  for (size_t i = 0; i < table.columns.size(); ++i) {
    TargetColumn& column = table.columns[i];
    depends[i] = column.family == TypeFamily::kTimestamp;
    if (column.expression.empty()) continue;
    depends[i] = depends[i] || tsdb::ReadsSessionSettings(column.expression) ||
                 HasForeignLiteral(column.expression);
    for (size_t input = 0; input < table.columns.size(); ++input) {
      const TargetColumn& other = table.columns[input];
      if (input == i || !tsdb::ReadsColumn(column.expression, other.name)) continue;
      depends[i] = depends[i] || depends[input] || other.family == TypeFamily::kTimestamp;
      column.inputs.push_back(input);
      column.inputs.insert(column.inputs.end(), other.inputs.begin(), other.inputs.end());
    }
    if (depends[i] && (!column.is_virtual ||
                       FindsRow(sql, "SELECT 1 FROM information_schema.statistics " + where +
                                         " AND column_name = " + QuoteText(column.name)))) {
      table.session_columns.push_back(i);
    }
  }
}

void ReadUniqueKeys(mysql::SqlConnection& sql, const std::string& where, TargetTable& table) {
  std::map<std::pair<bool, std::string>, std::vector<SqlRow>> keys;  // The primary one first.
  for (SqlRow& row :
       sql.Query("SELECT index_name, column_name, sub_part FROM information_schema.statistics " +
                 where + " AND non_unique = 0 ORDER BY seq_in_index")) {
    keys[{row.at(0) != "PRIMARY", row.at(0)}].push_back(std::move(row));
  }
  for (const auto& [name, rows] : keys) {
    TargetKey key{.table_id = table.id};
    std::vector<std::string> names;
    bool locates = table.locator.empty();
    bool is_functional = false;
    for (const SqlRow& row : rows) {
      const std::optional<size_t> column = table.Find(row.at(1));
      is_functional = !column;
      if (is_functional) break;
      // Statements see only the current rows, among which the rest of the key is unique.
      if (table.period && *column == table.period->end) continue;
      key.parts.push_back({*column, NumberOrZero(row.at(2))});
      names.push_back(row.at(1) + row.at(2));
      locates &= !table.columns[*column].nullable;
    }
    if (is_functional) {
      table.has_functional_key = true;
      continue;
    }
    key.id = IdOf(table.name, names);
    if (locates)
      std::ranges::transform(key.parts, std::back_inserter(table.locator),
                             &TargetKey::Part::column);
    table.keys.insert(locates ? table.keys.begin() : table.keys.end(), std::move(key));
  }
  table.unique_keys = table.keys.size();
  table.has_float_key = std::ranges::any_of(table.locator, [&table](size_t column) {
    return table.columns[column].family == TypeFamily::kFloat;
  });
}

}  // namespace

uint64_t IdOf(const tsdb::TableName& table, const std::vector<std::string>& columns) {
  uint64_t id = client::HashOn(client::HashOn(0, tsdb::FoldCase(table.database)),
                               tsdb::FoldCase(table.table));
  for (const std::string& column : columns) id = client::HashOn(id, tsdb::FoldCase(column));
  return id;
}

std::optional<TargetTable> ReadTable(mysql::SqlConnection& sql, const tsdb::TableName& name) {
  const std::string of_table = "WHERE " + TableCondition(name);
  const std::vector<SqlRow> engine = sql.Query(
      "SELECT e.transactions, table_type, engine, @@version FROM information_schema.tables JOIN "
      "information_schema.engines e USING (engine) " +
      of_table);
  if (engine.empty()) return std::nullopt;
  TargetTable table{name, QuoteTable(name), IdOf(name)};
  table.is_sequence = engine[0].at(1) == "SEQUENCE";
  // A rollback leaves a sequence as it is, but setting it twice does no harm.
  table.is_transactional = engine[0].at(0) == "YES" || table.is_sequence;
  table.has_triggers =
      FindsRow(sql, fmt::format("SELECT 1 FROM information_schema.triggers WHERE "
                                "event_object_schema = {} AND event_object_table = {}",
                                QuoteText(name.database), QuoteText(name.table)));
  table.is_in_memory = engine[0].at(2) == "MEMORY";
  table.is_union = ToLower(engine[0].at(2)) == "mrg_myisam";
  ReadColumns(sql, of_table, table);
  const bool has_json_table = binlog::ParseServerVersion(engine[0].at(3)) >= 80004;
  for (TargetColumn& column : table.columns) column.has_json_table = has_json_table;
  if (engine[0].at(1) == "SYSTEM VERSIONED") {
    table.period = FindOrAddPeriod(table);
    table.has_functional_key = true;  // History can only be deleted by its time.
  }
  FindSessionColumns(sql, of_table, table);
  ReadUniqueKeys(sql, of_table, table);
  table.is_mariadb = tsdb::IsMariaDb(binlog::ParseServerVersion(engine[0].at(3)));
  table.lacks_replace =
      table.is_mariadb && boost::contains(mysql::ShowCreateTable(sql, name), " WITHOUT OVERLAPS)");
  for (size_t i = 0; i < table.columns.size() && !table.locator.empty() && !table.period; ++i) {
    if (table.columns[i].generated && !table.columns[i].is_virtual &&
        std::ranges::count(table.session_columns, i) == 0)
      table.checked_columns.push_back(i);
  }
  return table;
}

std::set<tsdb::TableName> TablesWhere(mysql::SqlConnection& sql, const std::string& condition) {
  std::set<tsdb::TableName> tables;
  for (const SqlRow& row : sql.Query(
           "SELECT table_schema, table_name FROM information_schema.tables WHERE " + condition))
    tables.insert({row.at(0), row.at(1)});
  return tables;
}

bool HasTable(tsdb::SqlSession& sql, const tsdb::TableName& name) {
  return FindsRow(sql, "SELECT 1 FROM information_schema.tables WHERE " + TableCondition(name));
}

bool HasRows(mysql::SqlConnection& sql, const tsdb::TableName& name) {
  return FindsRow(sql, "SELECT 1 FROM " + QuoteTable(name) + " LIMIT 1");
}

tsdb::TableName HashedTableName(std::string_view prefix, std::string_view key) {
  constexpr size_t kDigestBytes = 10;
  return {std::string(kRecordsDatabase),
          std::string(prefix) + ToHex(Sha256(key).substr(0, kDigestBytes))};
}

std::optional<size_t> TargetTable::Find(std::string_view column) const {
  const auto found =
      std::ranges::find(columns, tsdb::FoldCase(column),
                        [](const TargetColumn& each) { return tsdb::FoldCase(each.name); });
  return found == columns.end() ? std::nullopt : std::optional<size_t>(found - columns.begin());
}

}  // namespace millrace::apply
