#pragma once

#include <deque>
#include <map>
#include <optional>

#include "client/options.h"

namespace millrace::client {

// ReceivedBatch holds the entries that answer one get. They are views into `frame`.
struct ReceivedBatch {
  int64_t id = -1;
  std::shared_ptr<const std::string> frame;
  std::vector<std::string_view> entries;
};

// Assembler turns one connection's batches into units, and knows when each batch may be
// acknowledged. A Pump owns it, on the thread of Consumer::Run.
class Assembler {
 public:
  // `options` must outlive it. With `replays_whole`, the server starts each connection at the start
  // of a transaction, even if a part of that transaction was acknowledged.
  Assembler(const Options& options, bool replays_whole)
      : options_(options), replays_whole_(replays_whole) {
    if (options.copy_hooks.reached) highest_ = options.copy_hooks.reached();
  }

  // Appends the units that this batch completes, if any. Throws kCorrupt for a bad entry, kRefused
  // at the size limit, and kUnavailable if spilling fails or the stream jumps into a transaction.
  void Add(const ReceivedBatch& batch, std::vector<Unit>& units);
  // Removes the oldest batch and returns its id, if the first `done` units are all that it needs.
  std::optional<int64_t> TakeAck(uint64_t done);

  bool in_transaction() const { return open_.has_value(); }
  bool has_unacked() const { return !unacked_.empty(); }

 private:
  struct Unacked {
    int64_t id;
    uint64_t needs;  // How many units must be done before it is acknowledged.
  };

  void AddEntry(const ReceivedBatch& batch, std::string_view bytes, std::vector<Unit>& units);
  void Open(const Entry& entry);
  void Keep(const ReceivedBatch& batch, std::string_view bytes);
  void Close(const Entry& last, std::vector<Unit>& units);
  void SplitRows(const ReceivedBatch& batch, std::string_view bytes, const Entry& entry,
                 std::vector<Unit>& units);

  const Options& options_;
  const bool replays_whole_;
  std::optional<Unit> open_;
  uint64_t count_ = 0;  // The units completed so far.
  std::deque<Unacked> unacked_;
  std::map<std::string, uint64_t> highest_;  // The highest Identity::number of each origin.
};

}  // namespace millrace::client
