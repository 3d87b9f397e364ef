#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/gtid_set.h"
#include "server/binlog/event.h"

namespace millrace::binlog {

// GtidEvent holds the parsed event that opens a transaction. A GroupReader owns one and reuses it
// on its thread, so that a run of transactions from one server formats the UUID only once.
class GtidEvent {
 public:
  // What only MariaDB's GTID event has. That event also takes the place of BEGIN and XA START.
  struct Opening {
    bool standalone = false;        // One statement follows, and no COMMIT.
    bool unfinished_alter = false;  // The statement starts a two-phase ALTER, or rolls one back.
    std::string xa_id;              // Set in both halves of an XA transaction.
  };

  // Takes a kGtid, kTaggedGtid or kMariaDbGtid event. Throws kCorrupt.
  void Parse(const Event& event);

  const Gtid& gtid() const { return gtid_; }
  int64_t sequence_number() const { return sequence_number_; }
  int64_t last_committed() const { return last_committed_; }
  uint32_t commit_time() const { return commit_time_; }
  const Opening& opening() const { return opening_; }

 private:
  void ParsePlain(std::string_view body);
  void ParseTagged(std::string_view body);
  void ParseMariaDb(const Event& event);
  void SetSource(std::string_view uuid, std::string_view tag);

  std::string uuid_bytes_;
  std::string tag_;
  Gtid gtid_;
  int64_t sequence_number_ = 0;
  int64_t last_committed_ = 0;
  uint32_t commit_time_ = 0;
  Opening opening_;
};

// The GTID set of a kGtidList event; see GtidSet::After. Throws kCorrupt.
std::optional<GtidSet> ParseGtidList(std::string_view body);

// The commit time in a kGtid or kAnonymousGtid event; 0 if it has none.
uint32_t CommitTimeOf(std::string_view body);

}  // namespace millrace::binlog
