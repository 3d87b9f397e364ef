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

// The events between two boundaries: a transaction, a half of an XA transaction, or one statement.
struct Group {
  EventPlace start;
  const GtidEvent* gtid = nullptr;  // Null if it is anonymous.
  uint32_t commit_time = 0;         // Events have the time their statement began. 0 before MySQL 8.
  bool transactional = false;       // It has a BEGIN, an XA START, or a GTID in their place.
  EventPlace begin;
  uint32_t thread_id = 0;
  std::string session;  // The status variables of its BEGIN.

  // Known at its end.
  Ending ending = Ending::kCommit;
  EventPlace end;
  uint64_t xid = 0;
  std::string xa_id;  // As MySQL logs it: X'..',X'..',1.
};

class GroupReader;

class GroupVisitor {
 public:
  virtual ~GroupVisitor() = default;

  // Until OnEnd, the reader's position is the boundary before the group. A group that a crash of
  // MariaDB cut short has no OnEnd: its CREATE TABLE is repeated as failed, and OnMove follows.
  virtual void OnStart(const GroupReader& /*reader*/) {}
  // Any statement that neither opens nor closes the group, savepoints aside.
  virtual void OnStatement(const Event& /*event*/, const QueryEvent& /*query*/) {}
  virtual void OnSavepoint(const std::string& /*name*/) {}
  virtual void OnRollbackTo(const std::string& /*name*/) {}
  // Table maps, rows, rows queries, and the context of a statement.
  virtual void OnEvent(const Event& /*event*/) {}
  virtual void OnEnd() {}
  // The position has moved between groups, as it does to the next file.
  virtual void OnMove() {}
  // The source has lost changes here. By default that is kRefused.
  virtual void OnIncident(const Event& event);
};

// How a stream of events relates to the position that it is read from.
struct ReadMode {
  bool by_gtid = false;   // The source leaves out the position's GTID set.
  bool has_gtids = true;  // A position without a GTID set may gain one.
  // MySQL's gtid_purged when the dump began. A file's list of previous GTIDs lacks those that were
  // never logged here, such as the ones that came with a restored backup.
  GtidSet purged = {};
};

// Finds the groups in the events of one dump, and follows the position across them.
class GroupReader {
 public:
  // Events before `from` in its file are checked and passed over.
  GroupReader(Position from, const ReadMode& mode, GroupVisitor& visitor);

  // Takes one whole event. An Error, the visitor's too, comes out with the event's place in its
  // text; this object is then of no further use.
  Event Feed(std::string_view bytes);
  // For files, which have no rotate event in front. Only MariaDB may leave one inside a group.
  void StartFile(const std::string& name);
  // Takes the file's previous GTIDs now, without waiting for a transaction that has a GTID.
  void AdoptGtids();

  const Position& position() const { return position_; }  // The last boundary.
  const Group& group() const { return group_; }
  bool in_group() const { return in_group_; }
  uint32_t server_version() const { return checker_.server_version(); }

 private:
  // What is kept from the end of a file that MariaDB did not close until the next file's GTID list.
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
  // The open transaction's CREATE TABLE, as of a CREATE ... SELECT, with its event's body.
  std::optional<std::pair<Event, std::string>> create_;
};

}  // namespace millrace::binlog
