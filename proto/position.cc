#include "proto/position.h"

#include <fmt/core.h>

#include <tuple>

namespace millrace {
namespace {

std::string Describe(const Position& position, size_t most_gtid_bytes) {
  std::string place = fmt::format("{}:{}", position.file, position.offset);
  if (!position.gtids) return place;
  std::string set = fmt::format("GTID set '{}'", position.gtids->Brief(most_gtid_bytes));
  return position.file.empty() ? set : fmt::format("{} ({})", place, set);
}

}  // namespace

std::string Position::ToString() const { return Describe(*this, SIZE_MAX); }

std::string Position::Brief() const {
  constexpr size_t kMostGtidBytes = 200;
  return Describe(*this, kMostGtidBytes);
}

bool Position::Covers(const Position& other) const {
  if (gtids && other.gtids) return other.gtids->IsSubsetOf(*gtids);
  return !IsBefore(file, offset, other.file, other.offset);
}

bool Position::ProvablyCovers(const Position& other) const {
  if (gtids && other.gtids) return Covers(other);
  const bool of_one_binlog = server_uuid == other.server_uuid && !file.empty() &&
                             !other.file.empty() &&
                             BinlogBaseName(file) == BinlogBaseName(other.file);
  const bool reset_between = file == other.file && file_created != other.file_created &&
                             file_created != 0 && other.file_created != 0;
  return of_one_binlog && !reset_between && Covers(other);
}

bool IsBefore(std::string_view file, uint64_t offset, std::string_view other_file,
              uint64_t other_offset) {
  return std::tuple(file.size(), file, offset) <
         std::tuple(other_file.size(), other_file, other_offset);
}

}  // namespace millrace
