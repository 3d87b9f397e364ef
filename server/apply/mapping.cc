#include "server/apply/mapping.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

// The dotted names on each side of the equals sign.
std::array<std::vector<std::string>, 2> SplitRule(std::string_view rule) {
  std::array<std::vector<std::string>, 2> sides = {{{""}, {}}};
  size_t side = 0;
  bool quoted = false;
  for (size_t at = 0; at < rule.size(); ++at) {
    if (quoted && rule.substr(at, 2) == "``") {
      sides[side].back() += rule[++at];
    } else if (rule[at] == '`') {
      quoted = !quoted;
    } else if (!quoted && (rule[at] == '.' || (rule[at] == '=' && side == 0))) {
      side = rule[at] == '=' ? 1 : side;
      sides[side].emplace_back();
    } else {
      sides[side].back() += rule[at];
    }
  }
  if (quoted) sides[1].clear();
  for (std::vector<std::string>& names : sides) {
    for (std::string& name : names) name = std::string(Trim(name));
  }
  return sides;
}

}  // namespace

Mapping::Mapping(const std::vector<std::string>& rules) {
  for (const std::string& rule : rules) {
    const auto [from, to] = SplitRule(rule);
    const bool of_column = from.size() == 3 && to.size() == 1;
    if (std::ranges::count(from, "") > 0 ||
        (!of_column &&
         (from.size() != to.size() || from.size() > 2 || std::ranges::count(to, "") > 0))) {
      Fail(ErrorKind::kInvalid,
           "--map {} is not db=db2, db.table=db2.table2 or db.table.column=column2", rule);
    }
    const bool is_new =
        of_column
            ? columns_.try_emplace({{from[0], from[1]}, tsdb::FoldCase(from[2])}, to[0]).second
        : from.size() == 2
            ? tables_.try_emplace({from[0], from[1]}, tsdb::TableName{to[0], to[1]}).second
            : databases_.try_emplace(from[0], to[0]).second;
    if (!is_new) Fail(ErrorKind::kInvalid, "--map {} maps a name a second time", rule);
  }
}

std::string Mapping::Database(const std::string& name) const {
  const auto found = databases_.find(name);
  return found != databases_.end() ? found->second : name;
}

tsdb::TableName Mapping::Table(const tsdb::TableName& name) const {
  const auto found = tables_.find(name);
  return found != tables_.end() ? found->second
                                : tsdb::TableName{Database(name.database), name.table};
}

std::set<std::string> Mapping::NamesBeyond(const std::vector<tsdb::TableName>& tables) const {
  std::set<std::string> names;
  for (const auto& rule : databases_) names.insert(rule.first);
  for (const auto& rule : tables_) names.insert(rule.first.ToString());
  for (const auto& rule : columns_) names.insert(rule.first.first.ToString());
  for (const tsdb::TableName& table : tables) {
    names.erase(table.database);
    names.erase(table.ToString());
  }
  return names;
}

std::map<tsdb::TableName, std::set<std::string>> Mapping::NamedColumns() const {
  std::map<tsdb::TableName, std::set<std::string>> names;
  for (const auto& [column, to] : columns_) names[column.first].insert(column.second);
  return names;
}

std::string Mapping::Column(const tsdb::TableName& table, std::string_view name) const {
  const auto found = columns_.find({table, tsdb::FoldCase(name)});
  return found != columns_.end() ? found->second : std::string(name);
}

std::vector<tsdb::TableName> Mapping::SourcesOf(const tsdb::TableName& target) const {
  std::vector<tsdb::TableName> names = {target};
  for (const auto& [from, to] : databases_) names.push_back({from, target.table});
  for (const auto& [from, to] : tables_) names.push_back(from);
  std::erase_if(names, [&](const tsdb::TableName& name) {
    return tsdb::FoldCase(Table(name).ToString()) != tsdb::FoldCase(target.ToString());
  });
  return names;
}

bool Mapping::IsShared(const tsdb::TableName& source) const {
  const tsdb::TableName target = Table(source);
  return std::ranges::any_of(SourcesOf(target), [&](const tsdb::TableName& name) {
    return name != source && name != target;
  });
}

}  // namespace millrace::apply
