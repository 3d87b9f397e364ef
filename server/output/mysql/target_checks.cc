#include "server/output/mysql/target_checks.h"

#include <map>

#include "base/text.h"
#include "server/apply/records/record_tables.h"
#include "server/apply/target/target_session.h"
#include "server/apply/target/target_table.h"
#include "server/config/value.h"
#include "server/mysql/session.h"
#include "server/output/mysql/map_change.h"

namespace millrace::output {

namespace {

void RequireNoRows(const config::OutputSettings& settings, const config::MysqlSettings& target,
                   const std::vector<tsdb::TableName>& tables) {
  constexpr size_t kMostNamed = 5;
  if (tables.empty() || settings.copy.value().allows_existing_rows) return;
  const apply::Mapping mapping(RulesOf(settings.copy.value().mapping));
  std::vector<std::string> filled;
  apply::TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    for (const tsdb::TableName& source : tables) {
      const tsdb::TableName table = mapping.Table(source);
      if (filled.size() < kMostNamed && !apply::IsNeverCopied(source.database) &&
          apply::HasTable(sql, table) && apply::HasRows(sql, table))
        filled.push_back(table.ToString());
    }
  });
  if (filled.empty()) return;
  Fail(ErrorKind::kRefused,
       "the target has rows in tables that are to be loaded, such as {}, and those that the source "
       "lacks would stay. If {} names the right server, empty or drop the tables there, or set {} "
       "= true",
       Join(filled, ", "), settings.key("url"), settings.key("allowExistingRows"));
}

}  // namespace

std::vector<std::string> RulesOf(std::string_view map) {
  const std::vector<std::string_view> rules = SplitList(map, ',');
  return {rules.begin(), rules.end()};
}

filter::TableFilter FilterOf(const FilterText& text) {
  return {filter::TablePatterns(text[0]), filter::TablePatterns(text[1]),
          filter::TablePatterns(text[2])};
}

void RequireSoundStart(const config::OutputSettings& settings, const config::MysqlSettings& source,
                       const config::MysqlSettings& target, const CopyStart& start,
                       const std::vector<tsdb::TableName>& tables) {
  if (start.loads) RequireNoRows(settings, target, tables);
  if (start.map_change) RequireSoundMapChange(settings, source, target, *start.map_change, tables);
}

void RequireNoOtherApplier(const std::string& destination, const config::OutputSettings& settings,
                           const config::MysqlSettings& target,
                           const std::function<bool(int16_t)>& is_output) {
  if (settings.has_chosen_id) return;
  std::vector<apply::ApplierName> appliers;
  apply::TargetSession(target).Use(
      [&](mysql::SqlConnection& sql) { appliers = apply::ReadApplierNames(sql); });
  std::erase_if(appliers, [&](const auto& each) { return each.destination != destination; });
  if (std::ranges::count(appliers, settings.client_id, &apply::ApplierName::client_id) > 0) return;
  for (const apply::ApplierName& applier : appliers) {
    if (applier.client_id < 0 || is_output(applier.client_id)) continue;
    throw config::BadKey(
        settings.key("clientId"),
        fmt::format("`millrace apply` has been copying {0} to this target as client {1}. To go on "
                    "from there, "
                    "stop it and set {2} = {1}; to start another copy, set that key to {3}",
                    destination, applier.client_id, settings.key("clientId"), settings.client_id));
  }
}

void RequireAccess(const config::OutputSettings& settings, const config::MysqlSettings& target,
                   const std::vector<tsdb::TableName>& tables) {
  constexpr int kNoDatabase = 1049;
  constexpr int kNoTable = 1146;
  const apply::Mapping mapping(RulesOf(settings.copy.value().mapping));
  std::map<std::string, tsdb::TableName> samples = {
      {"", {std::string(apply::kRecordsDatabase), "appliers"}}};
  for (const tsdb::TableName& source : tables)
    samples.try_emplace(mapping.Table(source).database, mapping.Table(source));
  apply::TargetSession(target).Use([&samples](mysql::SqlConnection& sql) {
    for (const auto& [database, table] : samples) {
      try {
        sql.Query(fmt::format("SELECT 1 FROM {} LIMIT 0", mysql::QuoteTable(table)));
      } catch (const mysql::ServerError& error) {
        if (error.code() != kNoDatabase && error.code() != kNoTable) throw;
      }
    }
  });
}

}  // namespace millrace::output
