#include "server/output/mysql/loop_guard.h"

#include "base/crypto.h"
#include "base/text.h"
#include "server/apply/source_entry.h"
#include "server/apply/target/target_session.h"
#include "server/output/mysql/target_checks.h"
#include "server/source/source.h"

namespace millrace::output {
namespace {

constexpr const char* kUpstream = "a server whose transactions the source replicates";

// Empty if the server has no such variable.
std::string VariableOf(mysql::SqlConnection& sql, std::string_view name) {
  const auto rows =
      sql.Query(fmt::format("SHOW GLOBAL VARIABLES WHERE variable_name = '{}'", name));
  return rows.empty() ? "" : rows.front().at(1);
}

}  // namespace

// Addresses, names and ids can all differ for one server, or agree for two. A named lock cannot.
LoopGuard::Relation LoopGuard::RelationOf(const config::MysqlSettings& source,
                                          const config::MysqlSettings& target) {
  constexpr const char* kGroup = "group_replication_group_name";
  const std::string lock = fmt::format("'millrace.{}'", ToHex(RandomBytes(16)));
  source::Source server(source, target.stop);
  bool is_same = false;
  std::string uuid;
  std::string group;
  apply::TargetSession(target).Use([&](mysql::SqlConnection& sql) {
    sql.Value(fmt::format("GET_LOCK({}, 0)", lock));
    is_same = server.sql().Value(fmt::format("IS_FREE_LOCK({})", lock)) == "0";
    uuid = VariableOf(sql, "server_uuid");
    group = VariableOf(sql, kGroup);
  });
  if (is_same) return {"the source itself"};
  if (uuid.empty() || server.facts().mariadb()) return {};
  if (!group.empty() && group == VariableOf(server.sql(), kGroup))
    return {"in the source's replication group"};
  const auto names_target = [&uuid](const mysql::SqlConnection::Row& row) {
    return std::ranges::count(row, uuid) > 0;
  };
  if (std::ranges::any_of(server.Replicas(), names_target))
    return {"a replica of the source (an idle source lists one for a minute after STOP REPLICA)"};
  const std::vector<mysql::SqlConnection::Row> channels = server.ReplicaStatus();
  if (channels.empty()) return {};
  if (std::ranges::any_of(channels, names_target))
    return {"the source's primary (if that has ended, run RESET REPLICA ALL on the source)"};
  if (server.sql().Value("@@GLOBAL.gtid_executed").find(uuid) != std::string::npos)
    return {fmt::format("{} (if that has ended, give the target a new server_uuid)", kUpstream)};
  return {.suspect_uuid = uuid};
}

LoopGuard::LoopGuard(const filter::FilterSettings& rules, const config::OutputSettings& settings,
                     const config::MysqlSettings& source, const config::MysqlSettings& target)
    : relation_(RelationOf(source, target)),
      map_key_(settings.key("map")),
      read_(FilterOf({rules.tables, rules.black_tables, settings.filter})),
      mapping_(RulesOf(settings.copy.value().mapping)) {}

void LoopGuard::Require(const std::vector<tsdb::TableName>& tables) const {
  if (!is_related()) return;
  for (const tsdb::TableName& table : tables) RequireApart(table, relation_.text);
}

void LoopGuard::Require(const client::Unit& unit) const {
  const std::string& suspect = relation_.suspect_uuid;
  if (!is_related() && (suspect.empty() || !unit.identity().origin.starts_with(suspect))) return;
  tsdb::TableName last;
  unit.ForEachChange([&](const client::Change& change) {
    const tsdb::TableName table = apply::SourceTableOf(change.entry());
    if (!table.table.empty() && std::exchange(last, table) != table)
      RequireApart(table, is_related() ? std::string_view(relation_.text) : kUpstream);
  });
}

void LoopGuard::RequireApart(const tsdb::TableName& source, std::string_view relation) const {
  const tsdb::TableName written = mapping_.Table(source);
  if (apply::IsNeverCopied(source.database) ||
      (written != source && !read_.Allows(written.database, written.table)))
    return;
  Fail(ErrorKind::kRefused,
       "its target is {}, and it would write to {}, which it reads; name another server, or let {} "
       "name a database that the filter leaves out",
       relation, written.ToString(), map_key_);
}

std::shared_ptr<const LoopGuard> LoopGuards::Current() {
  const config::MysqlSettings& source = host_.source();
  const MutexLock lock(mutex_);
  if (source_ != &source) guard_ = std::make_shared<LoopGuard>(rules_, settings_, source, target_);
  source_ = &source;
  return guard_;
}

std::shared_ptr<const LoopGuard> LoopGuards::CurrentIfReachable() try {
  return Current();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kUnavailable) throw;
  return nullptr;
}

}  // namespace millrace::output
