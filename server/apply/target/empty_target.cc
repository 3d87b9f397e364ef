#include "server/apply/target/empty_target.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

constexpr size_t kMostTablesNamed = 10;

std::string Escaped(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c == ',') {
      pattern += "\\x2c";  // A comma would end the pattern.
      continue;
    }
    if (std::string_view("\\.^$|?*+()[]{}").find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// Returns a list such as "shop.a, shop.b", and a value for --tables. If there are many tables, that
// value names their whole databases.
std::pair<std::string, std::string> NamesAndPatterns(const std::vector<tsdb::TableName>& tables) {
  std::vector<std::string> names;
  std::vector<std::string> patterns;
  for (const tsdb::TableName& name : tables) {
    if (names.size() < kMostTablesNamed) names.push_back(name.ToString());
    std::string pattern = Escaped(name.database) + "\\." +
                          (tables.size() > kMostTablesNamed ? ".*" : Escaped(name.table));
    if (patterns.empty() || patterns.back() != pattern) patterns.push_back(std::move(pattern));
  }
  if (tables.size() > names.size())
    names.back() += fmt::format(" and {} more", tables.size() - names.size());
  return {Join(names, ", "), ShellWord(Join(patterns, ","))};
}

std::vector<ForeignKey> KeysIn(const nlohmann::json& list, const tsdb::TableName& child,
                               const Mapping& mapping) {
  std::vector<ForeignKey> keys;
  for (const nlohmann::json& item : list) {
    ForeignKey key{.on_update = item.at(1), .on_delete = item.at(2)};
    for (const nlohmann::json& column : item.at(0))
      key.child_columns.push_back(mapping.Column(child, column.get<std::string>()));
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace

void RequireFilledTarget(const config::MysqlSettings& target, const Mapping& mapping,
                         const client::Entry& unloaded, const std::string& snapshot_command) {
  std::vector<tsdb::TableName> unproven;  // Not seen to have rows on the target.
  std::vector<tsdb::TableName> lacking;   // Missing, or empty where the source's is not.
  std::vector<tsdb::TableName> outdated;  // Added by the filter, with rows of an unknown age.
  std::string mismatch;
  bool has_table = false;
  bool lacks_rows = false;
  TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    const bool folds = sql.Value("@@lower_case_table_names") != "0";
    const auto key = [folds](const tsdb::TableName& name) {
      return folds ? tsdb::FoldCase(QuoteTable(name)) : QuoteTable(name);
    };
    std::set<std::string> present;
    for (const tsdb::TableName& name : TablesWhere(sql, "TRUE")) present.insert(key(name));
    for (const nlohmann::json& item :
         nlohmann::json::parse(unloaded.Prop(exact::kUnloaded).value_or("[]"))) {
      const tsdb::TableName name{item.at(0), item.at(1)};
      if (IsNeverCopied(name.database)) continue;
      const tsdb::TableName copy = mapping.Table(name);
      const bool is_there = present.contains(key(copy));
      const bool needs_rows = item.at(2);
      has_table |= is_there;
      if (is_there && mismatch.empty())
        mismatch = FindMissingCascade(sql, copy, KeysIn(item.at(3), name, mapping));
      const bool is_added = unloaded.Prop(exact::kAdded) && !mapping.IsShared(name);
      if (is_there && (needs_rows || is_added) && HasRows(sql, copy)) {
        if (is_added) outdated.push_back(name);
        continue;
      }
      lacks_rows |= is_there && needs_rows;
      unproven.push_back(name);
      if (!is_there || needs_rows) lacking.push_back(name);
    }
  });
  if (!mismatch.empty()) Fail(ErrorKind::kRefused, "{}, or pass --allow-empty-target", mismatch);
  if (!outdated.empty()) {
    unproven.insert(unproven.begin(), outdated.begin(), outdated.end());
    Fail(ErrorKind::kRefused,
         "the filter now also passes {}, whose rows on the target may be out of date, and no "
         "snapshot is coming; run `{} {}` with the server's conf folder and "
         "start again, or pass --allow-empty-target if they are up to date",
         NamesAndPatterns(outdated).first, snapshot_command, NamesAndPatterns(unproven).second);
  }
  if (lacking.empty()) return;
  const std::string names = NamesAndPatterns(lacking).first;
  const std::string command = snapshot_command + " " + NamesAndPatterns(unproven).second;
  // A missing table cannot end up half copied, and without a filter it may not be wanted at all.
  if (!lacks_rows && (has_table || unloaded.Prop(exact::kUnfiltered))) {
    return spdlog::error(
        "the target lacks {}, and no snapshot is coming, so the first change there will stop this "
        "applier; run `{}` with the server's conf folder, or narrow --filter",
        names, command);
  }
  Fail(ErrorKind::kRefused,
       "the target {} {}, and no snapshot is coming, so only a part would be copied; run `{}` with "
       "the server's conf folder and start again, or pass --allow-empty-target if later changes "
       "are all that you want",
       lacks_rows ? "has no rows of" : "lacks", names, command);
}

void LogIfCopyIsGone(const config::MysqlSettings& target, Catalog& catalog,
                     const std::string& snapshot_command) {
  std::set<tsdb::TableName> tables;
  TargetSession(target).Use([&tables](mysql::SqlConnection& sql) {
    tables = TablesWhere(sql, "table_schema NOT IN ('information_schema', 'performance_schema')");
  });
  for (const tsdb::TableName& table : tables) {
    if (!IsNeverCopied(table.database) && !catalog.SourcesOf(table).empty()) return;
  }
  spdlog::error(
      "the target has no table that the filters pass; if the source has some, check --map, or run "
      "`{} '.*'` with the server's conf folder",
      snapshot_command);
}

}  // namespace millrace::apply
