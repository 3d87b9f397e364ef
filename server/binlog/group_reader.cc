#include "server/binlog/group_reader.h"

#include "base/byte_reader.h"
#include "base/text.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/compressed.h"

namespace millrace::binlog {
namespace {

// A stored offset may be a little ahead of its GTID set.
constexpr uint64_t kOffsetSlack = uint64_t{1} << 31;
constexpr uint32_t kFirstWithAnonymousGtids = 50706;

bool Consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// The quotes follow the session's sql_mode, which may change within a transaction.
std::string SavepointName(std::string_view logged) {
  if (logged.size() < 2 || (logged[0] != '`' && logged[0] != '"')) return ToLower(logged);
  std::string name;
  for (size_t i = 1; i + 1 < logged.size(); i += logged[i] == logged[0] ? 2 : 1) name += logged[i];
  return ToLower(name);
}

EventType PlainType(EventType type) {
  if (type == EventType::kCompressedQuery) return EventType::kQuery;
  if (type == EventType::kCompressedWriteRowsV1) return EventType::kWriteRowsV1;
  return type == EventType::kCompressedUpdateRowsV1 ? EventType::kUpdateRowsV1
                                                    : EventType::kDeleteRowsV1;
}

// Only the statement or the row images are compressed, and they end the body.
std::string_view PackedPart(const Event& event) {
  if (event.type == EventType::kQuery) return ParseQuery(event).sql;
  ByteReader in(event.body);
  in.Skip(8);  // Table id and flags.
  const uint64_t bitmap_size = (in.Packed() + 7) / 8;
  in.Skip(event.type == EventType::kUpdateRowsV1 ? 2 * bitmap_size : bitmap_size);
  return in.rest();
}

// Unpacked turns one of MariaDB's compressed events into the plain query or rows event, at the same
// place. The body is a finished text of `arena`. It throws kCorrupt.
Event Unpacked(const Event& compressed, rows::TextArena& arena) {
  Event event = compressed;
  event.type = PlainType(compressed.type);
  const std::string_view packed = PackedPart(event);
  arena.Append(event.body.substr(0, event.body.size() - packed.size()));
  rows::AppendUnpacked(packed, arena);
  event.body = arena.Finish();
  return event;
}

[[noreturn]] void FailUnexpected(const Event& event, std::string_view where) {
  Fail(ErrorKind::kCorrupt,
       "an event of type {} is not known or does not belong {}, and is not flagged ignorable",
       static_cast<int>(event.type), where);
}

}  // namespace

void GroupVisitor::OnIncident(const Event& event) {
  ByteReader in(event.body);
  in.Skip(2);
  Fail({ErrorKind::kRefused, Cause::kIncident},
       "the source logged an incident, so changes are missing from its binlog ({}); load the "
       "consumer's data again and move its cursor past the incident",
       rows::ToUtf8(in.Bytes(in.empty() ? 0 : in.U8()), "utf8mb4"));
}

GroupReader::GroupReader(Position from, const ReadMode& mode, GroupVisitor& visitor)
    : position_(std::move(from)),
      mode_(mode),
      visitor_(visitor),
      checker_(position_.file, position_.offset, mode.by_gtid) {
  if (position_.offset > kOffsetSlack) checker_.ExpectNoLessThan(position_.offset - kOffsetSlack);
}

void GroupReader::StartFile(const std::string& name) {
  // A rotate event would have moved the position to the top of the next file.
  const bool was_left_open = in_group_ || position_.offset > kFirstEventOffset;
  if (was_left_open && tsdb::IsMariaDb(server_version())) NoteRestart();
  checker_ = EventChecker(name, kFirstEventOffset, false);
  if (restart_) return;
  position_.file.clear();
  Move();
}

void GroupReader::AdoptGtids() {
  if (!position_.gtids) position_.gtids = std::exchange(previous_gtids_, std::nullopt);
}

Event GroupReader::Feed(std::string_view bytes) {
  uint64_t offset = checker_.offset();
  try {
    const Event event = checker_.Check(bytes);
    offset = event.place.offset;
    Dispatch(event);
    return event;
  } catch (const Error& error) {
    Fail(error.type(), "at {}:{}: {}", checker_.file(), offset, error.what());
  }
}

void GroupReader::Dispatch(const Event& event) {
  if (event.is_heartbeat()) return;
  if (event.type == EventType::kRotate && !event.in_file && tsdb::IsMariaDb(server_version()) &&
      checker_.file() != position_.file) {
    NoteRestart();
  }
  if (restart_) return DispatchAfterRestart(event);
  // A dump cannot start beyond 4 GiB, so it starts at the top of the file.
  if (!mode_.by_gtid && event.in_file && event.place.offset < position_.offset &&
      event.type != EventType::kFormatDescription) {
    return;
  }
  if (event.type == EventType::kIncident) {
    visitor_.OnIncident(event);
    if (in_group_) End(event, Ending::kRollback);
  } else if (!in_group_) {
    DispatchBetweenGroups(event);
  } else if (event.type == EventType::kTransactionPayload) {
    DispatchPayload(event);
  } else {
    DispatchInGroup(event);
  }
}

// MariaDB rolls back a transaction that it was writing when it crashed, but leaves the written part
// in the file. MySQL removes it.
void GroupReader::NoteRestart() {
  if (restart_) return;
  restart_ = Restart{};
  if (!in_group_) return;
  restart_->unfinished = gtid_.gtid();
  if (!create_) return;
  auto& [event, body] = *create_;
  event.body = body;
  QueryEvent query = ParseQuery(event);
  query.failed = true;
  visitor_.OnStatement(event, query);
}

// The position stays in the old file until the new file's GTID list shows that nothing more was
// committed in the old one. Otherwise a reader could reconnect and so get past the refusal.
void GroupReader::DispatchAfterRestart(const Event& event) {
  if (event.type == EventType::kRotate || event.type == EventType::kStartEncryption) return;
  if (event.type == EventType::kFormatDescription) {
    restart_->file_created = event.place.timestamp;
    return;
  }
  if (event.type != EventType::kGtidList) FailUnexpected(event, "at the head of a file");
  const std::optional<GtidSet> committed = ParseGtidList(event.body);
  const std::optional<GtidSet>& read = position_.gtids ? position_.gtids : previous_gtids_;
  if (committed && (read ? !committed->IsSubsetOf(*read)
                         : restart_->unfinished && committed->Contains(*restart_->unfinished))) {
    Fail(ErrorKind::kRefused,
         "{} ends before transactions that the source has committed, up to {}; restore the file, "
         "or load the consumer's data again and give it a new cursor",
         position_.file, committed->ToString());
  }
  position_.file = checker_.file();
  position_.offset = kFirstEventOffset;
  position_.file_created = std::exchange(restart_, std::nullopt)->file_created;
  in_group_ = false;
  DispatchBetweenGroups(event);
}

void GroupReader::DispatchBetweenGroups(const Event& event) {
  if (event.type == EventType::kFormatDescription) {
    if (!mode_.by_gtid && position_.file_created != 0 &&
        position_.file_created != event.place.timestamp) {
      Fail({ErrorKind::kRefused, Cause::kBinlogReset},
           "this is not the file that the cursor was taken in, so the binlog was reset since; "
           "load the consumer's data again and give it a new cursor");
    }
    position_.file_created = event.place.timestamp;
    Move();
    return;
  }
  switch (event.type) {
    case EventType::kGtid:
    case EventType::kTaggedGtid:
    case EventType::kAnonymousGtid:
    case EventType::kMariaDbGtid:
      Start(event);
      return;
    case EventType::kPreviousGtids:
      if (mode_.has_gtids && !position_.gtids) {
        previous_gtids_ = GtidSet::Decode(event.body);
        previous_gtids_->Add(mode_.purged);
      }
      break;
    case EventType::kGtidList:
      if (mode_.has_gtids && !position_.gtids && event.in_file) {
        previous_gtids_ = ParseGtidList(event.body);
      }
      break;
    case EventType::kBinlogCheckpoint:
    case EventType::kStartEncryption:
    case EventType::kRotate:
    case EventType::kStop:
      break;
    default:
      if (event.ignorable()) break;
      // Before 5.7, MySQL logs nothing in front of a transaction that has no GTID.
      RequireVersion(server_version(), kFirstWithAnonymousGtids);
      FailUnexpected(event, "between transactions");
  }
  Move();
}

void GroupReader::DispatchInGroup(const Event& event) {
  switch (event.type) {
    case EventType::kTableMap:
    case EventType::kWriteRows:
    case EventType::kUpdateRows:
    case EventType::kDeleteRows:
    case EventType::kPartialUpdateRows:
    case EventType::kWriteRowsV1:
    case EventType::kUpdateRowsV1:
    case EventType::kDeleteRowsV1:
    case EventType::kRowsQuery:
    case EventType::kAnnotateRows:
    case EventType::kIntvar:
    case EventType::kRand:
    case EventType::kUserVar:
      visitor_.OnEvent(event);
      break;
    case EventType::kQuery:
    case EventType::kExecuteLoadQuery:
      DispatchQuery(event);
      break;
    case EventType::kCompressedQuery:
    case EventType::kCompressedWriteRowsV1:
    case EventType::kCompressedUpdateRowsV1:
    case EventType::kCompressedDeleteRowsV1:
      DispatchInGroup(Unpacked(event, unpacked_));
      unpacked_.Clear();
      break;
    case EventType::kXid:
      group_.xid = ByteReader(event.body).U64();
      End(event, Ending::kCommit);
      break;
    case EventType::kXaPrepare:
      End(event, ByteReader(event.body).U8() != 0 ? Ending::kCommit : Ending::kXaPrepare);
      break;
    // These hold the file of a LOAD DATA, whose statement follows, or group replication's state.
    case EventType::kBeginLoadQuery:
    case EventType::kAppendBlock:
    case EventType::kDeleteFile:
    case EventType::kTransactionContext:
    case EventType::kViewChange:
      break;
    default:
      if (!event.ignorable()) FailUnexpected(event, "inside a transaction");
  }
}

// The server generates these texts itself, so a user's statement is never mistaken for one.
void GroupReader::DispatchQuery(const Event& event) {
  const QueryEvent query = ParseQuery(event);
  std::string_view rest = query.sql;
  const bool xa_start = Consume(rest, "XA START ");
  if (xa_start || rest == "BEGIN") {
    if (group_.transactional) Fail(ErrorKind::kCorrupt, "a transaction begins twice");
    group_.transactional = true;
    group_.begin = event.place;
    group_.thread_id = query.thread_id;
    group_.session = query.session;
    if (xa_start) group_.xa_id = rest;
  } else if (rest == "COMMIT") {
    End(event, Ending::kCommit);
  } else if (rest == "ROLLBACK") {
    End(event, Ending::kRollback);
  } else if (Consume(rest, "XA COMMIT ")) {
    if (group_.xa_id.empty()) group_.xa_id = rest;
    End(event, Ending::kXaCommit);
  } else if (Consume(rest, "XA ROLLBACK ")) {
    if (group_.xa_id.empty()) group_.xa_id = rest;
    End(event, Ending::kXaRollback);
  } else if (Consume(rest, "SAVEPOINT ")) {
    visitor_.OnSavepoint(SavepointName(rest));
  } else if (Consume(rest, "ROLLBACK TO ")) {
    visitor_.OnRollbackTo(SavepointName(rest));
  } else if (!rest.starts_with("XA END ")) {
    // A two-phase ALTER counts only at its commit, which repeats the statement.
    if (group_.gtid == nullptr || !gtid_.opening().unfinished_alter) {
      visitor_.OnStatement(event, query);
    }
    if (!group_.transactional) {
      End(event, Ending::kStatement);
    } else if (rest.starts_with("CREATE ")) {
      create_.emplace(event, event.body);
    }
  }
}

void GroupReader::DispatchPayload(const Event& event) {
  payload_.Start(event);
  while (const std::optional<Event> inner = payload_.Next()) {
    if (!in_group_) Fail(ErrorKind::kCorrupt, "a compressed transaction goes on after its end");
    DispatchInGroup(*inner);
  }
  if (in_group_) Fail(ErrorKind::kCorrupt, "a compressed transaction has no end");
}

void GroupReader::Start(const Event& event) {
  if (event.type == EventType::kAnonymousGtid) {
    group_.gtid = nullptr;
    position_.gtids.reset();
    previous_gtids_.reset();
  } else {
    gtid_.Parse(event);
    group_.gtid = &gtid_;
    AdoptGtids();
  }
  group_.start = event.place;
  group_.commit_time = group_.gtid != nullptr ? gtid_.commit_time() : CommitTimeOf(event.body);
  group_.transactional = false;
  group_.xid = 0;
  group_.xa_id.clear();
  create_.reset();
  if (event.type == EventType::kMariaDbGtid) StartMariaDbGroup(event);
  position_.offset = event.place.offset;
  in_group_ = true;
  visitor_.OnStart(*this);
}

void GroupReader::StartMariaDbGroup(const Event& event) {
  group_.transactional = !gtid_.opening().standalone;
  group_.begin = event.place;
  group_.xa_id = gtid_.opening().xa_id;
  // If MariaDB's sequence number goes back, GTIDs no longer order positions. File and offset do.
  if (position_.gtids && !position_.gtids->IsFollowedBy(gtid_.gtid())) position_.gtids.reset();
}

void GroupReader::End(const Event& event, Ending ending) {
  group_.ending = ending;
  group_.end = event.place;
  if (position_.gtids) position_.gtids->Add(gtid_.gtid());
  position_.offset = checker_.offset();
  position_.timestamp = event.place.timestamp;
  position_.server_id = event.place.server_id;
  in_group_ = false;
  visitor_.OnEnd();
}

// A dump opens with the top of its file, which must not move the position back.
void GroupReader::Move() {
  if (position_.file != checker_.file()) {
    position_.file = checker_.file();
    position_.file_created = 0;
    position_.offset = checker_.offset();
  } else {
    position_.offset = std::max(position_.offset, checker_.offset());
  }
  visitor_.OnMove();
}

}  // namespace millrace::binlog
