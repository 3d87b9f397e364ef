#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/gtid_set.h"

namespace millrace {

// Position is a place between two transactions of a binlog.
struct Position {
  // The transactions before it, if the source has GTIDs. They take precedence over file and offset.
  std::optional<GtidSet> gtids;
  std::string server_uuid;    // The server that `file` belongs to.
  std::string file;           // Empty when only `gtids` is known.
  uint64_t offset = 0;        // Where the next event starts.
  uint32_t file_created = 0;  // Tells `file` from a later one of the same name; 0 if unknown.
  uint32_t timestamp = 0;     // Of the transaction before it, in seconds since the epoch.
  uint32_t server_id = 0;     // Where that transaction began.

  // "file:offset", and the whole GTID set if there is one.
  std::string ToString() const { return Brief(SIZE_MAX); }
  // The same for errors and logs, with only the beginning of a long set.
  std::string Brief(size_t most_gtid_bytes = 200) const;
  // Whether every transaction before `other` is also before this position. Unless both have GTIDs,
  // they must be positions on the same server.
  bool Covers(const Position& other) const;
  // The same for any two positions: false where they cannot be compared.
  bool ProvablyCovers(const Position& other) const;
  bool operator==(const Position&) const = default;
};

// A binlog file's name without its number. Only files with one base name can be ordered by name.
inline std::string_view BinlogBaseName(std::string_view file) {
  return file.substr(0, file.rfind('.'));
}

// Orders two places in the binlog of one server; a file's number may outgrow its six digits.
bool IsBefore(std::string_view file, uint64_t offset, std::string_view other_file,
              uint64_t other_offset);

}  // namespace millrace
