#include "server/binlog/gtid_event.h"

#include <bit>

#include "base/byte_reader.h"
#include "base/text.h"

namespace millrace::binlog {
namespace {

constexpr size_t kUuidSize = 16;
constexpr uint8_t kLogicalClock = 2;
constexpr uint64_t kMicrosecondsPerSecond = 1'000'000;

// Reads a varint of MySQL's serialization library: its trailing 1 bits count the bytes that follow.
uint64_t ReadVariable(ByteReader& in) {
  const uint8_t first = in.U8();
  const int more = std::countr_one(first);
  if (more == 8) return in.U64();
  return (first | in.LittleEndian(more) << 8) >> (more + 1);
}

int64_t ReadSignedVariable(ByteReader& in) {
  const uint64_t value = ReadVariable(in);
  return static_cast<int64_t>((value & 1) != 0 ? ~(value >> 1) : value >> 1);
}

void CheckNumber(const Gtid& gtid) {
  if (static_cast<int64_t>(gtid.number) <= 0) {
    Fail(ErrorKind::kCorrupt, "a GTID has the number {}", gtid.number);
  }
}

std::string ReadXaId(ByteReader& in) {
  const uint32_t format = in.U32();
  const uint8_t global_size = in.U8();
  const uint8_t branch_size = in.U8();
  const std::string global = ToHex(in.Bytes(global_size));
  return fmt::format("X'{}',X'{}',{}", global, ToHex(in.Bytes(branch_size)), format);
}

}  // namespace

std::optional<GtidSet> ParseGtidList(std::string_view body) {
  constexpr uint32_t kCountMask = (1 << 28) - 1;
  ByteReader in(body);
  std::vector<Gtid> gtids;
  for (uint32_t left = in.U32() & kCountMask; left > 0; --left) {
    const Gtid::MariaDb origin{.domain = in.U32(), .server_id = in.U32()};
    CheckNumber(gtids.emplace_back(Gtid{.number = in.U64(), .mariadb = origin}));
  }
  return GtidSet::After(gtids);
}

uint32_t CommitTimeOf(std::string_view body) {
  constexpr size_t kOffset = 42;
  constexpr size_t kSize = 7;
  constexpr uint64_t kAnotherTimeFollows = uint64_t{1} << 55;
  if (body.size() < kOffset + kSize) return 0;
  const uint64_t time = ByteReader(body.substr(kOffset)).LittleEndian(kSize) & ~kAnotherTimeFollows;
  return static_cast<uint32_t>(time / kMicrosecondsPerSecond);
}

void GtidEvent::Parse(const Event& event) {
  if (event.type == EventType::kTaggedGtid) {
    ParseTagged(event.body);
  } else if (event.type == EventType::kMariaDbGtid) {
    ParseMariaDb(event);
  } else {
    ParsePlain(event.body);
  }
  CheckNumber(gtid_);
}

void GtidEvent::ParseMariaDb(const Event& event) {
  enum : uint8_t { kStandalone = 1, kHasCommitId = 2, kPreparesXa = 64, kCompletesXa = 128 };
  enum : uint8_t { kStartsAlter = 2, kRollsBackAlter = 8 };
  ByteReader in(event.body);
  *this = {};
  gtid_.number = in.U64();
  gtid_.mariadb = {in.U32(), event.place.server_id};
  const uint8_t flags = in.U8();
  opening_.standalone = (flags & kStandalone) != 0;
  if ((flags & kHasCommitId) != 0) in.Skip(8);
  if ((flags & (kPreparesXa | kCompletesXa)) != 0) opening_.xa_id = ReadXaId(in);
  opening_.unfinished_alter = !in.empty() && (in.U8() & (kStartsAlter | kRollsBackAlter)) != 0;
}

void GtidEvent::ParsePlain(std::string_view body) {
  ByteReader in(body);
  in.Skip(1);
  SetSource(in.Bytes(kUuidSize), {});
  gtid_.number = in.U64();
  const bool has_clock = !in.empty() && in.U8() == kLogicalClock;
  last_committed_ = has_clock ? static_cast<int64_t>(in.U64()) : 0;
  sequence_number_ = has_clock ? static_cast<int64_t>(in.U64()) : 0;
  commit_time_ = CommitTimeOf(body);
}

// The event has a header of three varints, and then its fields in order, each after its number.
void GtidEvent::ParseTagged(std::string_view body) {
  ByteReader in(body);
  for (int i = 0; i < 3; ++i) ReadVariable(in);
  uint64_t next_field = 0;
  const auto field = [&]() -> ByteReader& {
    if (ReadVariable(in) != next_field) {
      Fail(ErrorKind::kCorrupt, "a tagged GTID event lacks its field {}", next_field);
    }
    ++next_field;
    return in;
  };
  ReadVariable(field());  // Flags.
  std::string uuid;
  for (field(); uuid.size() < kUuidSize;) uuid += static_cast<char>(ReadVariable(in));
  gtid_.number = ReadSignedVariable(field());
  SetSource(uuid, in.Bytes(ReadVariable(field())));
  last_committed_ = ReadSignedVariable(field());
  sequence_number_ = ReadSignedVariable(field());
  commit_time_ = static_cast<uint32_t>(ReadVariable(field()) / kMicrosecondsPerSecond);
}

void GtidEvent::SetSource(std::string_view uuid, std::string_view tag) {
  if (uuid == uuid_bytes_ && tag == tag_) return;
  gtid_.source = GtidSource(uuid, tag);
  gtid_.mariadb.reset();
  uuid_bytes_ = uuid;
  tag_ = tag;
}

}  // namespace millrace::binlog
