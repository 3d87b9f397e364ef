#include "server/binlog/scope_marks.h"

#include <algorithm>

#include "proto/exact_scope.h"
#include "tsdb/online_change.h"
#include "tsdb/parsed_statement.h"

namespace millrace::binlog {
namespace {

class ScopeMarker {
 public:
  ScopeMarker(const tsdb::Schema& schema, const filter::TableFilter& filter)
      : schema_(schema), filter_(filter) {}

  std::vector<std::pair<std::string, std::string>> Mark(const tsdb::ParsedStatement& parsed) && {
    if (parsed.summary.database.empty()) {
      MarkTables(parsed);
      MarkOnlineChange(parsed);
    } else {
      MarkDatabase(parsed.summary);
    }
    return std::move(props_);
  }

 private:
  static std::string Listed(const tsdb::TableName& name) {
    return name.database + '\0' + name.table + '\0';
  }

  bool IsInside(const tsdb::TableName& name) const {
    return filter_.Allows(name.database, name.table);
  }

  std::vector<tsdb::TableName> TablesOf(const std::string& database) const {
    const std::string folded = schema_.Fold(database);
    std::vector<tsdb::TableName> names;
    for (const auto& table : schema_.Tables()) {
      if (schema_.Fold(table->name.database) == folded) names.push_back(table->name);
    }
    return names;
  }

  // If the filter names only single tables, their database itself is for the consumer to manage.
  void MarkDatabase(const tsdb::StatementSummary& summary) {
    bool is_inside = IsInside({summary.database, "anytable"});
    if (summary.kind == tsdb::StatementKind::kDropDatabase || summary.replaces_database) {
      std::string dropped;
      for (const tsdb::TableName& name : TablesOf(summary.database)) {
        if (IsInside(name)) dropped += Listed(name);
      }
      is_inside |= !dropped.empty();
      props_.emplace_back(exact::kDroppedTables, std::move(dropped));
    }
    props_.emplace_back(exact::kScope, std::string{is_inside ? exact::kInside : exact::kOutside});
  }

  void MarkTables(const tsdb::ParsedStatement& parsed) {
    std::string letters;
    for (const tsdb::TableName& name : parsed.summary.tables) {
      const bool is_view = !parsed.renames.empty() && schema_.IsView(name);
      letters += !IsInside(name) ? exact::kOutside : is_view ? exact::kView : exact::kInside;
    }
    if (letters.find_first_not_of(exact::kInside) != std::string::npos)
      props_.emplace_back(exact::kScope, std::move(letters));
    if ((parsed.like && !IsInside(*parsed.like)) ||
        parsed.storage == tsdb::StorageChange::kReplacesTablespace)
      props_.emplace_back(exact::kFromElsewhere, "true");
  }

  std::optional<tsdb::TableName> OriginalOf(const tsdb::ParsedStatement& creation) const {
    const std::string name = schema_.Fold(creation.table.table);
    if (!tsdb::MayBeShadowName(name)) return std::nullopt;
    // gh-ost can be given another name for its tables.
    if (creation.like && name.ends_with("_gho")) {
      if (const auto table = schema_.Find(*creation.like)) return table->name;
    }
    for (const tsdb::TableName& table : TablesOf(creation.table.database)) {
      if (std::ranges::count(tsdb::ShadowNamesOf(schema_.Fold(table.table)), name) > 0)
        return table;
    }
    return std::nullopt;
  }

  bool HasShadowOutside(const tsdb::TableName& original) const {
    return std::ranges::any_of(tsdb::ShadowNamesOf(original.table), [&](const std::string& name) {
      const tsdb::TableName shadow{original.database, name};
      return schema_.Find(shadow) && !IsInside(shadow);
    });
  }

  void MarkOnlineChange(const tsdb::ParsedStatement& parsed) {
    const tsdb::StatementSummary& summary = parsed.summary;
    if (summary.kind == tsdb::StatementKind::kCreateTable) {
      if (const std::optional<tsdb::TableName> original = OriginalOf(parsed))
        props_.emplace_back(exact::kShadowOf, Listed(*original));
    }
    const bool drops_one =
        summary.kind == tsdb::StatementKind::kDropTable && summary.tables.size() == 1;
    if (drops_one ? HasShadowOutside(summary.tables[0])
                  : parsed.renames.size() == 1 && HasShadowOutside(parsed.renames[0].first))
      props_.emplace_back(exact::kHasShadow, "true");
  }

  const tsdb::Schema& schema_;
  const filter::TableFilter& filter_;
  std::vector<std::pair<std::string, std::string>> props_;
};

}  // namespace

std::vector<std::pair<std::string, std::string>> ScopeMarks(const tsdb::Statement& statement,
                                                            const tsdb::Schema& schema,
                                                            const filter::TableFilter& filter) {
  return ScopeMarker(schema, filter).Mark(tsdb::Parse(statement));
}

}  // namespace millrace::binlog
