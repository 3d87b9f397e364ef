#include "proto/position.h"

#include <fmt/core.h>

#include <tuple>

namespace millrace {

std::string Position::Brief(size_t most_gtid_bytes) const {
  std::string place = fmt::format("{}:{}", file, offset);
  if (!gtids) return place;
  std::string set = fmt::format("GTID set '{}'", gtids->Brief(most_gtid_bytes));
  return file.empty() ? set : fmt::format("{} ({})", place, set);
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
