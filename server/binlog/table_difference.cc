#include "server/binlog/table_difference.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "tsdb/table_text.h"

namespace millrace::binlog {
namespace {

// The labels of a type such as enum('a','b').
std::vector<std::string_view> LabelsOf(const tsdb::Column& column) {
  std::vector<std::string_view> labels;
  const std::string_view text = column.type_text;
  const size_t end = text.rfind('\'');
  for (size_t quote = text.find('\''); quote < end;) {
    const size_t close = std::min(text.find("','", quote + 1), end);
    labels.push_back(text.substr(quote + 1, close - quote - 1));
    quote = close + 2;
  }
  return labels;
}

// The server respells some labels, so only one that both sides have can prove a change.
bool HasMovedLabel(const tsdb::Column& model, const tsdb::Column& live) {
  if (model.type_text == live.type_text) return false;
  const std::vector<std::string_view> ours = LabelsOf(model);
  const std::vector<std::string_view> theirs = LabelsOf(live);
  for (size_t index = 0; index < ours.size(); ++index) {
    const bool stayed = index < theirs.size() && theirs[index] == ours[index];
    if (!stayed && std::ranges::count(theirs, ours[index]) > 0) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> FindDifference(const tsdb::Table& model, const tsdb::Table& live) {
  if (auto difference = tsdb::FirstDifference(model, live)) return difference;
  for (size_t index = 0; index < model.columns.size(); ++index) {
    if (HasMovedLabel(model.columns[index], live.columns[index])) {
      return fmt::format("column {} ({}) has its labels in other places on the source", index + 1,
                         model.columns[index].name);
    }
  }
  return std::nullopt;
}

bool KeepsNamesInOrder(const tsdb::Table& before, const tsdb::Table& after) {
  const bool grew = before.columns.size() < after.columns.size();
  const std::vector<tsdb::Column>& fewer = grew ? before.columns : after.columns;
  auto next = fewer.begin();
  for (const tsdb::Column& column : grew ? after.columns : before.columns) {
    if (next != fewer.end() && next->name == column.name) ++next;
  }
  return next == fewer.end();
}

}  // namespace millrace::binlog
