#include "tsdb/table_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/sql_text.h"
#include "base/text.h"
#include "tsdb/charset.h"

namespace millrace::tsdb {
namespace {

std::string Definition(const Column& column) {
  std::string text = QuoteName(column.name) + " " + column.type_text;
  const std::string type = ToLower(column.type_text.substr(0, column.type_text.find('(')));
  const bool type_says_binary =
      type.ends_with("binary") || type.ends_with("blob") || type == "vector";
  if (!column.charset.empty() && !(column.charset == "binary" && type_says_binary)) {
    text += " CHARACTER SET " + column.charset;
  }
  return text;
}

std::string Describe(const Table& table, size_t index) {
  if (index >= table.columns.size()) return "absent";
  const Column& column = table.columns[index];
  return Definition(column) + (column.in_primary_key ? " (key)" : "");
}

bool ReadsAlike(Column a, const Column& b) {
  a.type_text = b.type_text;
  a.invisible = b.invisible;
  a.auto_increment = b.auto_increment;
  a.is_generated = b.is_generated;
  a.inputs = b.inputs;
  if (MayBeSameCharset(a.charset, b.charset)) a.charset = b.charset;
  return a == b;
}

}  // namespace

std::string CreateTableText(const Table& table) {
  std::vector<std::string> lines;
  std::vector<std::string> key;
  for (const Column& column : table.columns) {
    lines.push_back(Definition(column));
    if (column.in_primary_key) key.push_back(QuoteName(column.name));
  }
  if (!key.empty()) lines.push_back("PRIMARY KEY (" + Join(key, ", ") + ")");
  return fmt::format("CREATE TABLE {} (\n  {}\n){}", QuoteName(table.name.table),
                     Join(lines, ",\n  "),
                     table.charset.empty() ? "" : " DEFAULT CHARSET=" + table.charset);
}

std::optional<std::string> FirstDifference(const Table& model, const Table& live) {
  const auto [ours, theirs] = std::ranges::mismatch(model.columns, live.columns, ReadsAlike);
  if (ours == model.columns.end() && theirs == live.columns.end()) return std::nullopt;
  const size_t index = ours - model.columns.begin();
  return fmt::format("column {} is {} in the model and {} on the source", index + 1,
                     Describe(model, index), Describe(live, index));
}

}  // namespace millrace::tsdb
