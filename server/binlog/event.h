#pragma once

#include <cstdint>
#include <string_view>

// This header defines binlog events: their types, their common header, and their place in a file.

namespace millrace::binlog {

enum class EventType : uint8_t {
  kQuery = 2,
  kStop = 3,
  kRotate = 4,
  kIntvar = 5,
  kAppendBlock = 9,
  kDeleteFile = 11,
  kRand = 13,
  kUserVar = 14,
  kFormatDescription = 15,
  kXid = 16,
  kBeginLoadQuery = 17,
  kExecuteLoadQuery = 18,
  kTableMap = 19,
  kWriteRowsV1 = 23,
  kUpdateRowsV1 = 24,
  kDeleteRowsV1 = 25,
  kIncident = 26,
  kHeartbeat = 27,
  kRowsQuery = 29,
  kWriteRows = 30,
  kUpdateRows = 31,
  kDeleteRows = 32,
  kGtid = 33,
  kAnonymousGtid = 34,
  kPreviousGtids = 35,
  kTransactionContext = 36,
  kViewChange = 37,
  kXaPrepare = 38,
  kPartialUpdateRows = 39,
  kTransactionPayload = 40,
  kHeartbeatV2 = 41,
  kTaggedGtid = 42,
  // The rest are MariaDB's.
  kAnnotateRows = 160,
  kBinlogCheckpoint = 161,
  kMariaDbGtid = 162,
  kGtidList = 163,
  kStartEncryption = 164,
  kCompressedQuery = 165,
  kCompressedWriteRowsV1 = 166,
  kCompressedUpdateRowsV1 = 167,
  kCompressedDeleteRowsV1 = 168,
};

inline constexpr size_t kHeaderSize = 19;
inline constexpr size_t kFlagsOffset = 17;  // In the header.
inline constexpr uint64_t kFirstEventOffset = 4;
// MySQL's largest packet, and room for the event's own fields.
inline constexpr size_t kMaxEventSize = (size_t{1} << 30) + (size_t{1} << 20);

struct EventHeader {
  static constexpr uint16_t kFileInUse = 0x01;
  static constexpr uint16_t kThreadSpecific = 0x04;
  static constexpr uint16_t kArtificial = 0x20;
  static constexpr uint16_t kIgnorable = 0x80;

  uint32_t timestamp;
  EventType type;
  uint32_t server_id;
  uint32_t size;
  uint32_t end_offset;  // Its low 32 bits.
  uint16_t flags;
};

// Reads the first kHeaderSize bytes. Throws kCorrupt if there are fewer, or if the event's declared
// size is below kHeaderSize or above kMaxEventSize.
EventHeader ParseHeader(std::string_view bytes);

// Where a change comes from, and how it relates to a snapshot that is under way.
enum class Provenance : uint8_t {
  kLogged,
  kLoaded,      // Read from its table by a snapshot.
  kUnfinished,  // Logged, for a table that a snapshot has yet to finish.
  kBesideLoad,  // Logged during a snapshot, for any other table.
};

// Whether a snapshot is replacing the table of an entry; see exact::kReplacement.
enum class Replacement : uint8_t { kNone, kAwaited, kFilling };

// EventPlace is what an entry's header says about its event. An event inside a compressed
// transaction has the offset and the length of the whole payload.
struct EventPlace {
  uint64_t offset = 0;
  uint32_t length = 0;
  uint32_t timestamp = 0;
  uint32_t server_id = 0;
  Provenance provenance = Provenance::kLogged;
  Replacement replacement = Replacement::kNone;
  bool only_cascades = false;    // See exact::kOnlyCascades.
  bool generated_later = false;  // See exact::kGeneratedLater.
};

// Event is an event that EventChecker has accepted. It borrows the bytes that it was read from.
struct Event {
  EventType type;
  uint16_t flags;
  bool in_file;  // False for what the source makes up for this connection, such as heartbeats.
  EventPlace place;
  std::string_view body;  // Between the header and the checksum.

  bool ignorable() const { return (flags & EventHeader::kIgnorable) != 0; }
  bool is_heartbeat() const {
    return type == EventType::kHeartbeat || type == EventType::kHeartbeatV2;
  }
};

}  // namespace millrace::binlog
