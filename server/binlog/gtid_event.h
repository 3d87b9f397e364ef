#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/gtid_set.h"
#include "server/binlog/event.h"

namespace millrace::binlog {

// The event that opens a transaction. One object is reused, so that a run of transactions from one
// server formats its UUID once.
class GtidEvent {
 public:
  // What only MariaDB's event tells. It also stands for BEGIN and XA START.
  struct Opening {
    bool standalone = false;        // One statement follows, and no COMMIT.
    bool unfinished_alter = false;  // That is the start of a two-phase ALTER, or its rollback.
    std::string xa_id;              // Of either half of an XA transaction.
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

// The position that a kGtidList event gives, as GtidSet::After does. Throws kCorrupt.
std::optional<GtidSet> ParseGtidList(std::string_view body);

// When the server committed the transaction of a kGtid or kAnonymousGtid event; 0 if it does not
// say.
uint32_t CommitTimeOf(std::string_view body);

}  // namespace millrace::binlog
