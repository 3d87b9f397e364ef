#include "server/snapshot/chunk_check.h"

#include "base/text.h"

namespace millrace::snapshot {
namespace {

constexpr size_t kMostKeysListed = 100;

}  // namespace

bool ChunkCheck::NoteCascade(bool can_return) {
  cascade_ = window_.CountUnlogged();
  if (!can_return) return true;
  return std::exchange(returning_, cascade_) <= checked_low_ || !held_;
}

Chunk ChunkCheck::ReadAgain(const Chunk& chunk,
                            const std::unordered_map<std::string, size_t>& by_key) {
  std::string condition;
  if (by_key.size() <= kMostKeysListed) {
    std::vector<std::string> each;
    each.reserve(by_key.size());
    for (const auto& [key, index] : by_key) each.push_back(table_.Equals(key));
    condition = Join(each, " OR ");
  } else {
    const std::string first = table_.KeyOf(chunk.Row(0));
    condition = fmt::format("({} OR {}) AND {}", table_.Equals(first), table_.After(first),
                            table_.UpTo(table_.KeyOf(chunk.Row(chunk.ends.size() - 1))));
  }
  Chunk again;
  session_->Scan(fmt::format("{} {} WHERE {} {}", table_.Select(layout_), table_.From(), condition,
                             table_.OrderBy()),
                 [&](std::string_view row) {
                   if (by_key.contains(table_.KeyOf(row))) again.Append(row);
                   return true;
                 });
  RewriteJsonColumns(*session_, table_, layout_, again);
  return again;
}

Chunk ChunkCheck::Split(const Chunk& chunk, const Position& position) try {
  const rows::RowLayout key_layout = layout_.Identifying(table_.key());
  std::unordered_map<std::string, size_t> by_key;
  for (size_t index = 0; index < chunk.ends.size(); ++index) {
    if (!window_.HasChanged(chunk.Row(index), key_layout, chunk.low))
      by_key.emplace(table_.KeyOf(chunk.Row(index)), index);
  }
  Chunk sure{.absent = chunk.absent, .low = chunk.low};
  Chunk rest{.last_key = chunk.last_key, .is_last = chunk.is_last, .low = window_.changes()};
  if (!by_key.empty()) {
    if (!session_) session_.emplace(source_, stop_);
    session_->RequireServer(position.server_uuid);
    AwaitVisible(*session_, position, stop_);
    const Chunk again = ReadAgain(chunk, by_key);
    // Changes up to this mark explain the rows that are gone or sent, so the chunk ends only there.
    rest.high = HighMark::Take(*session_);
    for (size_t index = 0; index < again.ends.size(); ++index) {
      const std::string_view row = again.Row(index);
      (row == chunk.Row(by_key.at(table_.KeyOf(row))) ? sure : rest).Append(row);
    }
  }
  checked_low_ = chunk.low;
  held_ = std::move(rest);
  return sure;
} catch (const mysql::ServerError& error) {
  Fail(ErrorKind::kUnavailable, "{}", mysql::WithoutValues(error));
}

}  // namespace millrace::snapshot
