#include "server/output/mysql/target_checks.h"

#include <map>

#include "base/crypto.h"
#include "base/text.h"
#include "server/apply/records/record_tables.h"
#include "server/apply/target/target_session.h"
#include "server/apply/target/target_table.h"
#include "server/config/value.h"
#include "server/mysql/session.h"
#include "server/output/mysql/map_change.h"
#include "server/source/source.h"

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

// Addresses, names and ids can all differ for one server, or agree for two. A named lock cannot.
std::string RelationOf(const config::MysqlSettings& source, const config::MysqlSettings& target) {
  const std::string lock = fmt::format("'millrace.{}'", ToHex(RandomBytes(16)));
  source::Source server(source, target.stop);
  bool is_same = false;
  std::vector<mysql::SqlConnection::Row> uuid;  // MariaDB has none.
  apply::TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    sql.Value(fmt::format("GET_LOCK({}, 0)", lock));
    is_same = server.sql().Value(fmt::format("IS_FREE_LOCK({})", lock)) == "0";
    uuid = sql.Query("SHOW GLOBAL VARIABLES LIKE 'server_uuid'");
  });
  if (is_same) return "the source itself";
  if (uuid.empty() || server.facts().mariadb()) return "";
  const auto names_target = [&uuid](const mysql::SqlConnection::Row& row) {
    return std::ranges::count(row, uuid.front().at(1)) > 0;
  };
  if (std::ranges::any_of(server.ReplicaStatus(), names_target))
    return "the source's primary (if that has ended, run RESET REPLICA ALL on the source)";
  return std::ranges::any_of(server.Replicas(), names_target) ? "a replica of the source" : "";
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
                       const config::MysqlSettings& target, const CopyStart& start) {
  if (start.loads) RequireNoRows(settings, target, start.tables);
  if (start.map_change)
    RequireSoundMapChange(settings, source, target, *start.map_change, start.tables);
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

LoopGuard::LoopGuard(const filter::FilterSettings& rules, const config::OutputSettings& settings,
                     const config::MysqlSettings& source, const config::MysqlSettings& target)
    : relation_(RelationOf(source, target)),
      map_key_(settings.key("map")),
      read_(FilterOf({rules.tables, rules.black_tables, settings.filter})),
      mapping_(RulesOf(settings.copy.value().mapping)) {}

void LoopGuard::Require(const tsdb::TableName& source) const {
  const tsdb::TableName written = mapping_.Table(source);
  if (!is_needed() || apply::IsNeverCopied(source.database) ||
      (written != source && !read_.Allows(written.database, written.table)))
    return;
  Fail(ErrorKind::kRefused,
       "its target is {}, and it would write to {}, which it reads; name another server, or let {} "
       "name a database that the filter leaves out",
       relation_, written.ToString(), map_key_);
}

}  // namespace millrace::output
