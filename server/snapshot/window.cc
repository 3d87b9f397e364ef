#include "server/snapshot/window.h"

#include <algorithm>
#include <map>

#include "server/snapshot/images.h"

namespace millrace::snapshot {
namespace {

constexpr size_t kMostWindowBytes = size_t{16} << 20;
constexpr size_t kChangeOverhead = 128;
constexpr size_t kRunBytes = size_t{8} << 10;  // The usual size of a rows event.

}  // namespace

Window::Moved Window::Observe(const rows::RowReader& event, std::span<const size_t> key,
                              bool records) {
  const rows::RowOperation operation = event.operation();
  Moved moved;
  std::map<std::string, std::string> arrived;  // By key. One event may change a row many times.
  records &= !spoiled_;
  if (!records && operation != rows::RowOperation::kUpdate) return moved;
  const rows::RowLayout key_layout = event.layout().Identifying(key);
  const size_t width = WidthOf(event.layout());
  keys_.StartLike(event, key_layout);
  values_.StartLike(event, event.layout());
  while (keys_.Next() && values_.Next()) {
    const bool had_row = operation != rows::RowOperation::kInsert;
    const bool has_row = operation != rows::RowOperation::kDelete;
    const bool moves =
        had_row && has_row && std::ranges::any_of(keys_.after(), &rows::Cell::updated);
    const bool has_moved =
        (!arrived.empty() && arrived.erase(KeptImage(keys_.before())) > 0) || moves;
    // A session can switch to minimal images, whatever the global setting is.
    if ((had_row && keys_.before().size() != key.size()) ||
        (has_row && (keys_.after().size() != key.size() || values_.after().size() != width))) {
      spoiled_ = true;
      moved.is_incomplete |= has_moved;
      continue;
    }
    if (has_moved) arrived[KeptImage(keys_.after())] = KeptImage(values_.after());
    if (!records || spoiled_) continue;
    if (moves || !has_row) Note(KeptImage(keys_.before()), "");
    if (has_row) Note(KeptImage(keys_.after()), KeptImage(values_.after()));
  }
  for (const auto& [new_key, image] : arrived) moved.images += image;
  return moved;
}

void Window::Note(std::string key, std::string image) {
  const auto [found, is_new] = by_key_.try_emplace(std::move(key));
  bytes_ += image.size() + (is_new ? found->first.size() + kChangeOverhead : 0) -
            found->second.image.size();
  found->second = {++changes_, std::move(image)};
  // The latest row does not count, or a busy table with huge rows would never load.
  spoiled_ |= bytes_ - found->second.image.size() > kMostWindowBytes;
}

// The read has seen the changes up to `low`, and also what cascades have made of them since.
const Window::Change* Window::Find(std::string_view row, const rows::RowLayout& key_layout,
                                   uint64_t low) {
  if (by_key_.empty()) return nullptr;
  const auto found = by_key_.find(KeptImage(SelectedImage(keys_, key_layout, row)));
  return found != by_key_.end() && found->second.number > low ? &found->second : nullptr;
}

Window::Settled Window::Settle(const Chunk& chunk, const rows::RowLayout& layout,
                               std::span<const size_t> key) {
  const rows::RowLayout key_layout = layout.Identifying(key);
  const auto change_of = [&](std::string_view row) { return Find(row, key_layout, chunk.low); };
  Settled settled;
  for (size_t index = 0; index < chunk.ends.size(); ++index) {
    const std::string_view row = chunk.Row(index);
    const Change* change = change_of(row);
    settled.rows += change == nullptr || !change->image.empty() ? 1 : 0;
    std::vector<std::string_view>& runs = settled.runs;
    if (change != nullptr) {
      settled.replaced += change->image;
    } else if (!runs.empty() && runs.back().data() + runs.back().size() == row.data() &&
               runs.back().size() + row.size() <= kRunBytes) {
      runs.back() = {runs.back().data(), runs.back().size() + row.size()};
    } else {
      runs.push_back(row);
    }
  }
  for (const std::string& row : chunk.absent) {
    if (const Change* change = change_of(row); change != nullptr && !change->image.empty())
      continue;
    std::vector<rows::Cell> image;
    for (const rows::Cell& cell : SelectedImage(values_, layout, row)) {
      if (std::ranges::count(key, cell.column) > 0) image.push_back(cell);
    }
    rows::RowReader::AppendImage(settled.deleted, image);
    ++settled.rows;
  }
  return settled;
}

void Window::Forget(uint64_t up_to) {
  std::erase_if(by_key_, [&](const auto& item) {
    if (item.second.number > up_to) return false;
    bytes_ -= item.first.size() + item.second.image.size() + kChangeOverhead;
    return true;
  });
}

void Window::Clear() {
  by_key_.clear();
  changes_ = bytes_ = 0;
  spoiled_ = false;
}

}  // namespace millrace::snapshot
