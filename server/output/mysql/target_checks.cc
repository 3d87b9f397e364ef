#include "server/output/mysql/target_checks.h"

#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "server/apply/records/record_tables.h"
#include "server/apply/target/target_session.h"
#include "server/apply/target/target_table.h"
#include "server/config/value.h"
#include "server/mysql/session.h"

namespace millrace::output {

std::vector<std::string> RulesOf(const config::CopySettings& copy) {
  const std::vector<std::string_view> rules = SplitList(copy.mapping, ',');
  return {rules.begin(), rules.end()};
}

void RequireNoRows(const config::OutputSettings& settings, const config::MysqlSettings& target,
                   const std::vector<tsdb::TableName>& tables) {
  constexpr size_t kMostNamed = 5;
  if (tables.empty() || settings.copy.value().allows_existing_rows) return;
  const apply::Mapping mapping(RulesOf(*settings.copy));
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
       "lacks would "
       "stay; empty or drop the tables, or set {} = true",
       Join(filled, ", "), settings.key("allowExistingRows"));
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
  const apply::Mapping mapping(RulesOf(settings.copy.value()));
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

// Addresses, names and ids can all differ for one server, or agree for two. A named lock cannot.
bool IsSameServer(const config::MysqlSettings& source, const config::MysqlSettings& target) {
  const std::string lock = fmt::format("'millrace.{}'", ToHex(RandomBytes(16)));
  bool is_same = false;
  apply::TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    sql.Value(fmt::format("GET_LOCK({}, 0)", lock));
    is_same = mysql::SqlConnection::Open(source, {}, target.stop)
                  ->Value(fmt::format("IS_FREE_LOCK({})", lock)) == "0";
  });
  return is_same;
}

LoopGuard::LoopGuard(const filter::FilterSettings& rules, const config::OutputSettings& settings)
    : map_key_(settings.key("map")),
      read_{filter::TablePatterns(rules.tables), filter::TablePatterns(rules.black_tables),
            filter::TablePatterns(settings.filter)},
      mapping_(RulesOf(settings.copy.value())) {}

void LoopGuard::Require(const tsdb::TableName& source) const {
  const tsdb::TableName written = mapping_.Table(source);
  if (apply::IsNeverCopied(source.database) ||
      (written != source && !read_.Allows(written.database, written.table)))
    return;
  Fail(ErrorKind::kRefused,
       "its target is the source itself, and it would write to {}, which it reads; name another "
       "server, or let {} "
       "name a database that the filter leaves out",
       written.ToString(), map_key_);
}

}  // namespace millrace::output
