#include "coordinator/output_record.h"

#include <algorithm>
#include "base/text.h"

namespace millrace::coordinator {
namespace {

constexpr std::string_view kSnapshotPosition = "snapshot";  // See BadRow::position.

}  // namespace

OutputRecord::Offer OutputRecord::Match(const StoredRow& row) {
  Offer offer = Offer::kUnknown;
  for (StoredRow& listed : set_aside) {
    const auto is_listed = [&listed](const std::string& mark) {
      return std::ranges::count(listed.marks, mark) > 0;
    };
    // The retry of a row without keys sends its whole table, in which it cannot be recognised.
    const bool may_be_it = !listed.has_keys && listed.retry != 0 && listed.table == row.table &&
                           row.position == kSnapshotPosition;
    if (may_be_it || std::ranges::all_of(row.marks, is_listed)) {
      listed.failed_again = listed.retry != 0;
      listed.reason = row.reason;
      offer = Offer::kListed;
    } else if (offer == Offer::kUnknown && std::ranges::any_of(row.marks, is_listed)) {
      offer = Offer::kAllowed;
    }
  }
  return offer;
}

void OutputRecord::NoteCursor(const Cursor& cursor, bool is_loading) {
  if (!blocking) return;
  const std::string_view place = blocking->position;
  const size_t colon = place.rfind(':');
  const Position& reached = cursor.acknowledged ? *cursor.acknowledged : cursor.position;
  const bool has_passed =
      place == kSnapshotPosition
          ? !is_loading
          : IsBefore(place.substr(0, colon), NumberOrZero(place.substr(colon + 1)), reached.file,
                     reached.offset);
  if (has_passed) blocking.reset();
}

void OutputRecord::AdvanceRetries(std::optional<SnapshotRequest>& request,
                                  const std::optional<SnapshotProgress>& progress) {
  if (request) return;
  std::erase_if(set_aside, [&](const StoredRow& row) {
    return row.retry != 0 && !row.failed_again && progress && progress->done &&
           progress->order == row.retry;
  });
  for (StoredRow& row : set_aside) {
    const bool has_ended = std::ranges::count(retries, row.retry, &SnapshotRequest::number) == 0;
    if (!has_ended) continue;
    row.retry = 0;
    row.failed_again = false;
  }
  if (retries.empty()) return;
  request = std::move(retries.front());
  retries.erase(retries.begin());
}

}  // namespace millrace::coordinator
