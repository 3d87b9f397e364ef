#include "server/monitor/binlog_distance.h"

#include <algorithm>

namespace millrace::monitor {

void BinlogDistance::Observe(const std::string& uuid, std::vector<source::BinlogFile> files,
                             int64_t now) {
  constexpr size_t kMostSightings = 2000;
  const source::BinlogFile& end = files.back();
  const auto* last = ends_.empty() ? nullptr : &ends_.back().end;
  if (uuid != uuid_ || (last != nullptr && IsBefore(end.name, end.size, last->name, last->size)))
    ends_.clear();
  if (ends_.empty() || IsBefore(ends_.back().end.name, ends_.back().end.size, end.name, end.size))
    ends_.push_back({end, now});
  if (ends_.size() > kMostSightings) ends_.pop_front();
  uuid_ = uuid;
  files_ = std::move(files);
}

std::vector<source::BinlogFile>::const_iterator BinlogDistance::Find(
    const Position& position) const {
  return position.server_uuid != uuid_
             ? files_.end()
             : std::ranges::find(files_, position.file, &source::BinlogFile::name);
}

std::optional<Distance> BinlogDistance::Behind(const Position& position, int64_t now) const {
  if (files_.empty() || position.server_uuid != uuid_) return std::nullopt;
  const auto beyond = std::ranges::partition_point(ends_, [&position](const Sighting& each) {
    return !IsBefore(position.file, position.offset, each.end.name, each.end.size);
  });
  if (beyond == ends_.end()) return Distance();
  auto file = Find(position);
  if (file == files_.end()) return std::nullopt;
  Distance distance{file->size - std::min(file->size, position.offset)};
  while (++file != files_.end()) distance.bytes += file->size;
  // Before the first sighting, only the position's own time is known.
  const bool is_older = beyond == ends_.begin() && position.timestamp != 0;
  distance.seconds = std::max<int64_t>(0, now - (is_older ? position.timestamp : beyond->time));
  return distance;
}

bool BinlogDistance::HasPurged(const Position& position) const {
  return !files_.empty() && position.server_uuid == uuid_ && !position.file.empty() &&
         IsBefore(position.file, 0, files_.front().name, 0);
}

std::string BinlogDistance::NextFile(const Position& position) const {
  const auto file = Find(position);
  return file == files_.end() || file + 1 == files_.end() ? "" : (file + 1)->name;
}

}  // namespace millrace::monitor
