#include "server/apply/unmatched_options.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "server/apply/source_entry.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {

void WarnOfUnmatchedOptions(std::string_view tables, const Mapping& mapping) {
  std::vector<tsdb::TableName> names;
  for (const nlohmann::json& item : nlohmann::json::parse(tables))
    names.push_back({item.at(0), item.at(1)});
  if (names.empty()) {
    return spdlog::warn(
        "the filters pass none of the tables that the source has so far; a pattern matches "
        "schema.table as a whole, as 'shop\\..*' does");
  }
  for (const std::string& name : mapping.NamesBeyond(names))
    spdlog::warn("--map names {}, and the filters pass no such table so far", name);
}

void UnmatchedColumnRules::Check(const client::Unit& unit) {
  if (is_done_) return;
  unit.ForEachChange([this](const client::Change& change) {
    if (change.operation() != Operation::kInsert) return;
    const MutexLock lock(mutex_);
    auto rules = unchecked_.extract(SourceTableOf(change.entry()));
    if (!rules) return;
    is_done_ = unchecked_.empty();
    for (const client::Column& value : change.after())
      rules.mapped().erase(tsdb::FoldCase(value.name));
    for (const std::string& column : rules.mapped())
      spdlog::warn("--map names {}.{}, and the rows have no such column", rules.key().ToString(),
                   column);
  });
}

}  // namespace millrace::apply
