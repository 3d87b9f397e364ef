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

// Identity names a transaction on any server that has it. It is set only with Options::exact.
struct Identity {
  std::string origin;
  uint64_t number = 0;
  // The server has filtered out the transactions from `first` to just before `number`.
  uint64_t first = 0;
};

// Unit is what a handler takes as a whole: a transaction, a statement, or under Order::kRowKey one
// row. The Consumer owns it, and lends it for a call. Any number of threads may read it.
class Unit {
 public:
  // Decodes the unit anew at each call. Throws kCorrupt, or kUnavailable if its spill file fails.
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
  std::shared_ptr<SpilledRecords> spilled_;  // If set, `entries_` is empty.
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

// Locks the primary keys of the unit's rows, before and after, or the whole table if it has no key.
// Texts count as equal whatever their ASCII case and trailing blanks.
WriteSet PrimaryKeysOf(const Unit& unit);

// Extends a hash by one part of a key.
uint64_t HashOn(uint64_t hash, std::string_view part);

}  // namespace millrace::client
