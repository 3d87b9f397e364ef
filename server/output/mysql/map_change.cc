#include "server/output/mysql/map_change.h"

#include "server/apply/target/target_table.h"
#include "server/output/mysql/target_checks.h"
#include "tsdb/fold_case.h"

namespace millrace::output {
namespace {

bool IsFilled(mysql::SqlConnection& sql, const tsdb::TableName& table) {
  return apply::HasTable(sql, table) && apply::HasRows(sql, table);
}

bool HasColumn(mysql::SqlConnection& sql, const tsdb::TableName& table, const std::string& name) {
  return apply::FindsRow(
      sql, fmt::format("SELECT 1 FROM information_schema.columns WHERE {} AND column_name = {}",
                       mysql::TableCondition(table), QuoteText(name)));
}

// MapCheck compares the two maps table by table.
class MapCheck {
 public:
  MapCheck(const config::OutputSettings& settings, const MapChange& change,
           mysql::SqlConnection& source, mysql::SqlConnection& target)
      : settings_(settings),
        source_(source),
        target_(target),
        from_(RulesOf(change.earlier.map)),
        to_(RulesOf(settings.copy.value().mapping)),
        ordered_(change.ordered_tables ? std::optional(FilterOf({*change.ordered_tables}))
                                       : std::nullopt),
        columns_(from_.NamedColumns()) {
    for (auto& [table, names] : to_.NamedColumns()) columns_[table].merge(names);
  }

  void Require(const tsdb::TableName& table) {
    const tsdb::TableName old = from_.Table(table);
    const tsdb::TableName now = to_.Table(table);
    const bool is_ordered = ordered_ && ordered_->Allows(table.database, table.table);
    if (old != now) {
      const bool is_filled = IsFilled(target_, now);
      if (IsFilled(target_, old) && (is_filled || !is_ordered)) {
        Refuse(fmt::format("would send {} to {}, but its earlier rows are in {}", table.ToString(),
                           now.ToString(), old.ToString()),
               is_filled ? fmt::format("empty {}, ", now.ToString())
                         : "rename that table on the target, or ");
      }
      if (!is_filled && !is_ordered && !settings_.copy.value().allows_empty_target &&
          (!apply::HasTable(target_, now) || apply::HasRows(source_, table))) {
        Refuse(fmt::format("would send {} to {}, which is missing or lacks its rows",
                           table.ToString(), now.ToString()),
               "put them there, or ");
      }
    }
    if (is_ordered || !columns_.contains(table)) return;
    for (const std::string& column : columns_.at(table)) RequireColumn(table, column);
  }

 private:
  void RequireColumn(const tsdb::TableName& table, const std::string& column) {
    const std::string old = from_.Column(table, column);
    const std::string now = to_.Column(table, column);
    const tsdb::TableName copy = to_.Table(table);
    if (now.empty() || tsdb::FoldCase(old) == tsdb::FoldCase(now) || !IsFilled(target_, copy))
      return;
    if (!old.empty() && !HasColumn(target_, copy, old)) return;  // It has been renamed.
    Refuse(fmt::format("would send the column {}.{} to {}.{}, which lacks its earlier values",
                       table.ToString(), column, copy.ToString(), now),
           old.empty() ? "" : fmt::format("rename {} on the target, or ", old));
  }

  [[noreturn]] void Refuse(const std::string& problem, const std::string& cure) const {
    Fail(ErrorKind::kRefused,
         "{} {}; {}pause the output and order a snapshot of that table, and then go on with the "
         "new map",
         settings_.key("map"), problem, cure);
  }

  const config::OutputSettings& settings_;
  mysql::SqlConnection& source_;
  mysql::SqlConnection& target_;
  const apply::Mapping from_;
  const apply::Mapping to_;
  const std::optional<filter::TableFilter> ordered_;
  std::map<tsdb::TableName, std::set<std::string>> columns_;  // Those that either map names.
};

}  // namespace

void RequireSoundMapChange(const config::OutputSettings& settings,
                           const config::MysqlSettings& source, const config::MysqlSettings& target,
                           const MapChange& change, const std::vector<tsdb::TableName>& tables) {
  const filter::TableFilter copied = FilterOf(change.earlier.filter);
  const auto source_sql = mysql::SqlConnection::Open(source, {}, target.stop);
  apply::TargetSession(target).Use([&](mysql::SqlConnection& target_sql) {
    MapCheck check(settings, change, *source_sql, target_sql);
    for (const tsdb::TableName& table : tables) {
      if (!apply::IsNeverCopied(table.database) && copied.Allows(table.database, table.table))
        check.Require(table);
    }
  });
}

}  // namespace millrace::output
