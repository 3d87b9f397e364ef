#pragma once

#include <optional>
#include <string>
#include <utility>

#include "proto/position.h"
#include "server/binlog/event_checker.h"
#include "server/binlog/gtid_event.h"
#include "server/binlog/payload_reader.h"
#include "server/binlog/query_event.h"
#include "server/rows/text_arena.h"

namespace millrace::binlog {

enum class Ending {
  kCommit,
  kRollback,
  kStatement,  // The group is one statement outside a transaction, as DDL is.
  kXaPrepare,
  kXaCommit,
  kXaRollback,
};

// Group describes the events between two boundaries: a transaction, one half of an XA transaction,
// or one statement.
struct Group {
  EventPlace start;
  const GtidEvent* gtid = nullptr;  // Null if it is anonymous.
  uint32_t commit_time = 0;    // 0 before MySQL 8. An event's own time is when its statement began.
  bool transactional = false;  // It has a BEGIN, an XA START, or a GTID in their place.
  EventPlace begin;
  uint32_t thread_id = 0;
  std::string session;  // The status variables of its BEGIN.

  // These are known only at the group's end.
  Ending ending = Ending::kCommit;
  EventPlace end;
  uint64_t xid = 0;
  std::string xa_id;  // As MySQL logs it: X'..',X'..',1.
};

class GroupReader;

// GroupVisitor receives the content of each group from a GroupReader, on the reader's thread.
class GroupVisitor {
 public:
  virtual ~GroupVisitor() = default;

  // Until OnEnd, the reader's position is the boundary before the group. A group that a crash of
  // MariaDB cut short gets no OnEnd: its CREATE TABLE, if it has one, is passed to OnStatement
  // again as failed, and OnMove follows.
  virtual void OnStart(const GroupReader& /*reader*/) {}
  // Receives any statement that is not a savepoint, and neither opens nor closes the group.
  virtual void OnStatement(const Event& /*event*/, const QueryEvent& /*query*/) {}
  virtual void OnSavepoint(const std::string& /*name*/) {}
  virtual void OnRollbackTo(const std::string& /*name*/) {}
  // Receives table maps, rows, rows queries, and a statement's Intvar, Rand and User_var events.
  virtual void OnEvent(const Event& /*event*/) {}
  virtual void OnEnd() {}
  // The position has moved between groups, as it does to the next file.
  virtual void OnMove() {}
  // The source says that changes are missing from its binlog here. By default this throws kRefused.
  virtual void OnIncident(const Event& event);
};

// ReadMode says how a dump relates to the position that it starts from.
struct ReadMode {
  bool by_gtid = false;   // The source skips the transactions in the position's GTID set.
  bool has_gtids = true;  // A position without a GTID set may gain one.
  // MySQL's gtid_purged when the dump began. A file's list of previous GTIDs lacks those that were
  // never logged here, such as the ones that came with a restored backup.
  GtidSet purged = {};
};

// GroupReader splits the events of one dump into groups, and tracks the position between them. A
// Decoder or a scan of the binlog owns it, and calls it from one thread. It throws kCorrupt for a
// damaged or misplaced event, and kRefused where the binlog has lost changes or was reset.
class GroupReader {
 public:
  // Events before `from` in its file are checked and passed over.
  GroupReader(Position from, const ReadMode& mode, GroupVisitor& visitor);

  // Takes one whole event. Adds the event's position to the text of any Error, the visitor's too.
  // The reader is of no further use after one.
  Event Feed(std::string_view bytes);
  // Call this before each file that is read from disk, since no rotate event announces it. Only
  // MariaDB may end a file inside a group.
  void StartFile(const std::string& name);
  // Puts the file's previous GTIDs in the position now, and not at the first transaction with one.
  void AdoptGtids();

  const Position& position() const { return position_; }  // The last boundary.
  const Group& group() const { return group_; }
  bool in_group() const { return in_group_; }
  uint32_t server_version() const { return checker_.server_version(); }

 private:
  // What is remembered of a file that MariaDB did not close, until the next file's GTID list comes.
  struct Restart {
    std::optional<Gtid> unfinished;
    uint32_t file_created = 0;
  };

  void Dispatch(const Event& event);
  void NoteRestart();
  void DispatchAfterRestart(const Event& event);
  void DispatchBetweenGroups(const Event& event);
  void DispatchInGroup(const Event& event);
  void DispatchQuery(const Event& event);
  void DispatchPayload(const Event& event);
  void Start(const Event& event);
  void StartMariaDbGroup(const Event& event);
  void End(const Event& event, Ending ending);
  void Move();

  Position position_;
  ReadMode mode_;
  GroupVisitor& visitor_;
  EventChecker checker_;
  PayloadReader payload_;
  rows::TextArena unpacked_;
  std::optional<GtidSet> previous_gtids_;
  GtidEvent gtid_;
  Group group_;
  bool in_group_ = false;
  std::optional<Restart> restart_;
  // The CREATE TABLE of an open CREATE ... SELECT, and a copy of its event's body.
  std::optional<std::pair<Event, std::string>> create_;
};

}  // namespace millrace::binlog
