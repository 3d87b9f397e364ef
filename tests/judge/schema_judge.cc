// Lets a test hold the schema model against a real server. Each input line is a JSON request:
//   {"apply": STATEMENT}                      answers with the tables that changed, null if gone;
//   {"define": STATEMENT, "table": NAME}      answers with the table that the text alone gives.
// The model starts as that of a source with no databases. --fold-names is lower_case_table_names.

#include <array>
#include <iostream>
#include <nlohmann/json.hpp>

#include "tsdb/charset.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {
namespace {

using nlohmann::json;

constexpr std::array kTypeNames = {
    "tinyint", "smallint", "mediumint", "int",      "bigint",     "decimal",  "float",
    "double",  "bit",      "date",      "datetime", "timestamp",  "time",     "year",
    "char",    "varchar",  "tinyblob",  "blob",     "mediumblob", "longblob", "enum",
    "set",     "json",     "geometry",  "vector",   "uuid",       "inet4",    "inet6"};

Statement StatementOf(const json& fields) {
  return {.sql = fields.at("sql"),
          .database = fields.at("database"),
          .sql_mode = fields.value("sql_mode", uint64_t{0}),
          .server_version = fields.at("server_version"),
          .server_charset = fields.value("server_charset", ""),
          .has_xid = fields.value("has_xid", false),
          .thread_specific = fields.value("thread_specific", false),
          .failed = fields.value("failed", false)};
}

// The judged servers have the default old_mode.
std::string Settled(const std::string& charset) {
  return charset == kEitherUtf8 ? "utf8mb3" : charset;
}

json Describe(const Table& table) {
  if (!table.known()) return "unknown: " + table.unknown_reason;
  json columns = json::array();
  for (const Column& column : table.columns) {
    columns.push_back({column.name, kTypeNames.at(static_cast<size_t>(column.type)),
                       Settled(column.charset), column.length, column.scale, column.is_unsigned,
                       column.in_primary_key, column.invisible, column.auto_increment});
  }
  return {{"charset", Settled(table.charset)},
          {"partitioned", table.partitioned},
          {"columns", columns}};
}

json Answer(const json& request, Schema& schema) {
  if (request.contains("define")) {
    const Statement create = StatementOf(request.at("define"));
    const TableName name{create.database, request.at("table")};
    Schema alone;
    alone.DefineTable(name, create);
    return Describe(*alone.Find(name));
  }
  const Statement statement = StatementOf(request.at("apply"));
  const Schema before = schema;
  if (Summarize(statement).shapes_schema()) schema.Apply(statement);
  schema = Schema::Deserialize(schema.Serialize());
  json changes = json::object();
  for (const auto& table : before.Tables()) {
    if (schema.Find(table->name) == nullptr) changes[table->name.ToString()] = nullptr;
  }
  for (const auto& table : schema.Tables()) {
    const auto old = before.Find(table->name);
    if (old == nullptr || *old != *table) changes[table->name.ToString()] = Describe(*table);
  }
  return changes;
}

}  // namespace
}  // namespace millrace::tsdb

int main(int argc, char** argv) try {
  millrace::tsdb::Schema schema(argc > 1 && std::string_view(argv[1]) == "--fold-names");
  schema.MarkComplete();
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << millrace::tsdb::Answer(nlohmann::json::parse(line), schema) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
