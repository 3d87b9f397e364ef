#include "server/verify/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace millrace::verify {
namespace {

const char* WordFor(Finding finding) {
  constexpr std::array kWords = {"missing", "extra", "changed", "changing"};
  return kWords.at(static_cast<size_t>(finding));
}

std::string KeyLine(const TableReport& table, const KeyReport& row) {
  std::string line = fmt::format("  {:8}", WordFor(row.finding));
  for (size_t part = 0; part < row.key.size(); ++part)
    line += fmt::format("{} {}={}", part == 0 ? "" : ",", table.key_columns[part], row.key[part]);
  if (row.counts) {
    line +=
        fmt::format(" a {} ({} on the source, {} on the target)",
                    row.is_history ? "history row" : "row", row.counts->source, row.counts->target);
  }
  if (!row.columns.empty()) line += fmt::format(" (in {})", Join(row.columns, ", "));
  return row.lag_ruled_out || row.finding == Finding::kChanging ? line : line + " [may be lag]";
}

nlohmann::ordered_json KeysJson(const TableReport& table, const std::vector<KeyReport>& rows) {
  auto list = nlohmann::ordered_json::array();
  for (const KeyReport& row : rows) {
    auto key = nlohmann::ordered_json::object();
    for (size_t part = 0; part < row.key.size(); ++part)
      key[table.key_columns[part]] = row.key[part];
    list.push_back({{"kind", WordFor(row.finding)},
                    {"key", key},
                    {"columns", row.columns},
                    {"lagRuledOut", row.lag_ruled_out}});
    if (!row.counts) continue;
    list.back().update({{"sourceCount", row.counts->source},
                        {"targetCount", row.counts->target},
                        {"history", row.is_history}});
  }
  return list;
}

}  // namespace

bool Report::passes() const { return std::ranges::all_of(tables, &TableReport::passes); }

std::vector<std::string> Report::Lines() const {
  std::vector<std::string> lines;
  uint64_t changing = 0;
  for (const TableReport& table : tables) {
    const bool differs = !table.differences.empty() || table.is_cut_short;
    lines.push_back(
        fmt::format("{}{}: {}; {} compared", table.source.ToString(),
                    table.target == table.source ? "" : " -> " + table.target.ToString(),
                    differs ? "DIFFERS" : (table.passes() ? "no difference" : "NOT VERIFIED"),
                    Counted(table.rows, "row")));
    for (const std::string& problem : table.problems) lines.push_back("  " + problem);
    for (const KeyReport& row : table.differences) lines.push_back(KeyLine(table, row));
    if (table.is_cut_short)
      lines.push_back(fmt::format("  more rows differ; --max-keys is {}", most_keys));
    for (const KeyReport& row : table.changing) lines.push_back(KeyLine(table, row));
    changing += table.changing_count;
  }
  if (changing > 0)
    lines.push_back(fmt::format("{} kept changing, so some columns have no verdict.",
                                Counted(changing, "row")));
  if (!lag_doubt.empty())
    lines.push_back(fmt::format("Lag could not be ruled out by position: {}.", lag_doubt));
  lines.push_back(fmt::format("{} of {} passed.",
                              std::ranges::count_if(tables, &TableReport::passes),
                              Counted(tables.size(), "table")));
  return lines;
}

std::string Report::Json() const {
  nlohmann::ordered_json json = {{"passed", passes()},
                                 {"position", position},
                                 {"lagDoubt", lag_doubt},
                                 {"maxKeys", most_keys}};
  for (const TableReport& table : tables) {
    json["tables"].push_back({{"source", table.source.ToString()},
                              {"target", table.target.ToString()},
                              {"passed", table.passes()},
                              {"rows", table.rows},
                              {"problems", table.problems},
                              {"differences", KeysJson(table, table.differences)},
                              {"cutShort", table.is_cut_short},
                              {"changing", KeysJson(table, table.changing)},
                              {"changingCount", table.changing_count}});
  }
  return json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace millrace::verify
