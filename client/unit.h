#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/change.h"

namespace millrace {
class SpilledRecords;
}  // namespace millrace

namespace millrace::client {

// Names a transaction on any server that has it. Only an exact subscription gives it.
struct Identity {
  std::string origin;
  uint64_t number = 0;
  // The numbers from here up to its own are of transactions that the server has filtered out.
  uint64_t first = 0;
};

// What is handled as a whole: a transaction, a statement, or under Order::kRowKey one row.
class Unit {
 public:
  // Reads it anew at each call, from disk if it has spilled.
  void ForEachChange(const std::function<void(const Change&)>& visit) const;

  const Identity& identity() const { return identity_; }
  bool has_statement() const { return has_statement_; }
  // False for a single row, and for rows whose BEGIN the server did not send.
  bool is_whole() const { return is_whole_; }
  bool is_spilled() const { return spilled_ != nullptr; }
  size_t bytes() const { return bytes_; }
  int64_t time_ms() const { return time_ms_; }  // Of its last entry.

 private:
  friend class Assembler;

  Identity identity_;
  std::vector<std::shared_ptr<const std::string>> frames_;
  std::vector<std::string_view> entries_;
  std::optional<std::string_view> only_row_;
  std::shared_ptr<SpilledRecords> spilled_;  // In place of `entries_`.
  size_t bytes_ = 0;
  int64_t time_ms_ = 0;
  bool has_statement_ = false;
  bool is_whole_ = true;
};

// Two units keep their order if they have a lock on one key, and one of the two is exclusive.
struct Lock {
  uint64_t key = 0;  // A hash; a collision only costs parallelism.
  bool exclusive = true;
};

struct WriteSet {
  std::vector<Lock> locks;
  bool runs_alone = false;
};

// The primary keys of its rows, before and after; the whole table where there is none. Text counts
// as equal whatever its ASCII case and trailing blanks.
WriteSet PrimaryKeysOf(const Unit& unit);

// Extends a hash by one part of a key.
uint64_t HashOn(uint64_t hash, std::string_view part);

}  // namespace millrace::client
