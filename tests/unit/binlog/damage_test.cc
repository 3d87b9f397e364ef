#include <zstd.h>

#include <fstream>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/golden.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/binlog/recorder.h"

namespace millrace::binlog {
namespace {

using testing::BinlogBuilder;
using testing::Decoding;
using testing::Events;
using testing::Fails;
using testing::GoldenFile;
using testing::kBinlogName;
using testing::kChecksumSize;
using testing::Little;
using testing::ReadEvents;
using testing::Restamped;
using Type = EventType;

constexpr Type kUnknownType{99};

BinlogBuilder OneRow() { return BinlogBuilder().Create().Transaction(1); }

// Row 1 has to arrive and no other, and the decoder has to stand right behind it.
void ExpectStop(const Events& events, ErrorType type, const std::string& message) {
  SCOPED_TRACE(message);
  Decoding decoding;
  Recorder recorder;
  EXPECT_THAT([&] { decoding.Run(events, recorder = {}); }, FailsAs(type, message));
  EXPECT_EQ(recorder.ids, Strings{"1"});
  EXPECT_EQ(decoding.decoder().reached().ToCursor().position.offset, OneRow().offset());
}

void ExpectLastEventStops(const BinlogBuilder& log, const std::string& message,
                          ErrorType type = ErrorKind::kCorrupt) {
  ExpectStop(log.events(), type, Place(log.offset() - log.events().back().size()) + message);
}

TEST(Damage, ToAnEventsFrameNamesThePosition) {
  BinlogBuilder log = OneRow().Begin().Insert(2);
  const std::string place = Place(log.offset());
  const std::string whole = log.Commit().events().back();
  const auto with = [&](size_t offset, const std::string& bytes) {
    return std::string(whole).replace(offset, bytes.size(), bytes);
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {whole.substr(0, 18), "an event is cut off after 18 bytes"},
      {whole.substr(0, 30), "an event declares 31 bytes and has 30"},
      {whole + "x", "an event declares 31 bytes and has 32"},
      {with(9, Little(18, 4)), "an event declares a size of 18 bytes"},
      {with(9, Little(UINT32_MAX, 4)), "an event declares a size of 4294967295 bytes"},
      {with(9, Little(22, 4)).substr(0, 22), "an event of 22 bytes has no room for its checksum"},
      {Restamped(with(13, Little(9031, 4))), "the next event says that it starts at offset 9000"}};
  for (const auto& [damaged, message] : cases) {
    Events events = log.events();
    events.back() = damaged;
    ExpectStop(events, ErrorKind::kCorrupt, place + message);
  }
  Events events = log.events();
  events.back() = with(kHeaderSize, "x");
  ExpectStop(events, {ErrorKind::kCorrupt, Cause::kDamaged},
             place + "the event is damaged: its checksum is");
}

TEST(Damage, ToAnEventsContentOrOrderNamesThePosition) {
  const BinlogBuilder open = OneRow().Begin().Insert(2);
  const auto in_transaction = [&open] { return BinlogBuilder(open); };
  ExpectLastEventStops(in_transaction().Add(Type::kXid, "1234"), "expected 8 more bytes, found 4");
  ExpectLastEventStops(in_transaction().Add(Type::kQuery, "1234"), "expected 4 more bytes");
  ExpectLastEventStops(in_transaction().Query("BEGIN"), "a transaction begins twice");
  ExpectLastEventStops(in_transaction().Gtid(), "an event of type 33 is not known or does not");
  ExpectLastEventStops(in_transaction().Add(Type::kRotate, Little(4, 8) + kBinlogName),
                       "an event of type 4");
  ExpectLastEventStops(in_transaction().Add(Type::kWriteRows, Little(77, 8)),
                       "rows name the table id 77, which no table map gave");
  ExpectLastEventStops(in_transaction().Query("ROLLBACK TO `never`"),
                       "a transaction rolls back to a savepoint that it has not set");
  ExpectLastEventStops(OneRow().Commit(), "an event of type 16");
  ExpectLastEventStops(OneRow().Add(Type::kGtid, std::string(25, '\0')), "a GTID has the number 0");
  ExpectLastEventStops(OneRow().Add(Type::kTaggedGtid, "\2\2\2\4"),
                       "a tagged GTID event lacks its field 0");
  ExpectLastEventStops(OneRow().Add(Type::kRotate, Little(4, 8)),
                       "a rotate event has a file name of 0 bytes");
  ExpectLastEventStops(OneRow().Add(Type::kFormatDescription, std::string(60, '\3')),
                       "unknown binlog format");
}

TEST(Damage, ALostOrRepeatedEventIsNoticed) {
  const Events whole = OneRow().Begin().Insert(2).Insert(3).Commit().events();
  Events lost = whole;
  lost.erase(lost.end() - 3, lost.end() - 1);
  ExpectStop(lost, ErrorKind::kCorrupt, "the next event says that it starts at");
  Events repeated = whole;
  repeated.insert(repeated.end() - 1, whole.end() - 3, whole.end() - 1);
  ExpectStop(repeated, ErrorKind::kCorrupt, "the next event says that it starts at");
}

TEST(Damage, ToRowsNamesTheirTableAndOffsetButNoValue) {
  BinlogBuilder log = OneRow().Begin().Insert(2, "secret");
  const size_t index = log.events().size() - 1;
  const uint64_t offset = log.offset() - log.events().back().size();
  Events events = log.Commit().events();
  events[index][events[index].find("secret") - 2] = 1;  // The value's length.
  events[index] = Restamped(events[index]);
  Decoding decoding;
  Recorder recorder;
  const auto run = [&] { decoding.Run(events, recorder); };
  EXPECT_THAT(run, ::testing::ThrowsMessage<Error>(::testing::AllOf(
                       ::testing::HasSubstr(fmt::format("rows of d.t at offset {}:", offset)),
                       ::testing::Not(::testing::HasSubstr("secret")))));
  EXPECT_TRUE(decoding.decoder().delivering());
  EXPECT_EQ(decoding.decoder().reached().ToCursor().position.offset, OneRow().offset());
}

TEST(Damage, AnIncidentStopsTheStream) {
  const std::string incident = Little(1, 2) + "\x09" + "disk full";
  const std::string message =
      "the source logged an incident, so changes are missing from its binlog (disk full)";
  for (BinlogBuilder log : {OneRow(), OneRow().Gtid(), OneRow().Begin().Insert(2)}) {
    ExpectLastEventStops(log.Add(Type::kIncident, incident, EventHeader::kIgnorable), message,
                         {ErrorKind::kRefused, Cause::kIncident});
  }
}

TEST(Damage, AnUnknownEventStopsTheStreamUnlessItIsIgnorable) {
  const std::string message = "an event of type 99 is not known";
  ExpectLastEventStops(OneRow().Add(kUnknownType, "x"), message);
  ExpectLastEventStops(OneRow().Begin().Insert(2).Add(kUnknownType, "x"), message);

  BinlogBuilder log = OneRow().Begin().Add(kUnknownType, "x", EventHeader::kIgnorable);
  log.Insert(2).Commit().Add(kUnknownType, "x", EventHeader::kIgnorable);
  const Recorder recorder = Record(log.events());
  EXPECT_EQ(recorder.ids, (Strings{"1", "2"}));
  EXPECT_EQ(recorder.cursor().position.offset, log.offset());
}

TEST(Damage, NoFlippedBitGoesUnnoticed) {
  const Events events = ReadEvents(GoldenFile("xa.binlog"));
  EventChecker checker(kBinlogName, kFirstEventOffset, false);
  for (const std::string& event : events) {
    for (size_t bit = 0; bit < event.size() * 8; ++bit) {
      std::string damaged = event;
      damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
      // The flag of a file that MySQL still has open is outside the checksum.
      if (&event == &events.front() && bit == 17 * 8) {
        EXPECT_NO_THROW(EventChecker(checker).Check(damaged));
      } else {
        ASSERT_THROW(EventChecker(checker).Check(damaged), Error)
            << "bit " << bit << " at " << checker.offset();
      }
    }
    checker.Check(event);
  }
}

TEST(Checksums, MayBeOff) {
  const Events checked = OneRow().events();
  std::string format = checked.front();
  format[format.size() - kChecksumSize - 1] = 0;
  Events events = {Restamped(format)};
  uint32_t offset = ParseHeader(format).end_offset;
  for (size_t i = 1; i < checked.size(); ++i) {
    const std::string_view event(checked[i].data(), checked[i].size() - kChecksumSize);
    EventHeader header = ParseHeader(event);
    header.end_offset = offset += static_cast<uint32_t>(event.size());
    events.push_back(testing::BareEvent(header, event.substr(kHeaderSize)));
  }
  EXPECT_EQ(Record(events).changes, Record(checked).changes);
}

// The events that `write` adds after their GTID, as a compressed transaction holds them.
std::string Unpacked(const std::function<void(BinlogBuilder&)>& write) {
  BinlogBuilder log;
  const size_t first = log.events().size();
  write(log.Query("BEGIN"));
  std::string bytes;
  for (size_t i = first; i < log.events().size(); ++i) {
    const std::string_view event(log.events()[i].data(), log.events()[i].size() - kChecksumSize);
    bytes += testing::BareEvent(ParseHeader(event), event.substr(kHeaderSize));
  }
  return bytes;
}

std::string Compressed(const std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

// `compression` is length-encoded.
BinlogBuilder WithPayload(const std::string& bytes, const std::string& compression = Little(0, 1)) {
  return OneRow().Gtid().Add(Type::kTransactionPayload,
                             '\2' + Little(compression.size(), 1) + compression + '\0' + bytes);
}

TEST(Payload, GivesEventsOfAnySizeWithItsOwnPlace) {
  const std::string large(700'000, 'x');
  const std::string inner = Unpacked([&](BinlogBuilder& log) {
    log.Insert(2, large);
    for (uint32_t id = 3; id <= 2000; ++id) log.Insert(id);
    log.Commit();
  });
  const std::string two_frames = Compressed(inner.substr(0, 999)) + Compressed(inner.substr(999));
  for (const BinlogBuilder& log : {WithPayload(Compressed(inner)), WithPayload(two_frames),
                                   WithPayload(inner, '\xfc' + Little(255, 2))}) {
    const Recorder recorder = Record(log.events());
    ASSERT_EQ(recorder.ids.size(), 2000);
    EXPECT_EQ(recorder.ids.back(), "2000");
    EXPECT_TRUE(recorder.changes[5] == "INSERT t id=2 v=" + large);
    EXPECT_EQ(recorder.places[5].length, log.events().back().size());
    EXPECT_EQ(recorder.places[5].offset, log.offset() - log.events().back().size());
    EXPECT_EQ(recorder.cursor().position.offset, log.offset());
  }
}

TEST(Payload, ThatIsCutAnywhereGivesNothing) {
  const std::string inner = Unpacked([](BinlogBuilder& log) { log.Insert(2).Insert(3).Commit(); });
  const std::string packed = Compressed(inner);
  for (size_t size = 0; size < packed.size(); ++size) {
    ExpectLastEventStops(WithPayload(packed.substr(0, size)), "");
  }
  for (size_t size = 0; size < inner.size(); ++size) {
    ExpectLastEventStops(WithPayload(Compressed(inner.substr(0, size))), "");
  }
}

TEST(Payload, ThatIsGarbledOrOfAnUnknownKindStopsTheStream) {
  std::string inner = Unpacked([](BinlogBuilder& log) { log.Insert(2).Commit(); });
  ExpectLastEventStops(WithPayload("no zstd frame"), "cannot unpack a transaction");
  ExpectLastEventStops(WithPayload(Compressed(inner), "\7"),
                       "a transaction has the unknown compression 7", ErrorKind::kRefused);
  EXPECT_THAT([&] { Record(WithPayload(Compressed(inner + inner)).events()); },
              Fails(ErrorKind::kCorrupt, "a compressed transaction goes on after its end"));
  ExpectLastEventStops(WithPayload(Compressed(inner.replace(9, 4, Little(1 << 30, 4)))),
                       "a compressed event is cut off");
}

class File : public ::testing::Test {
 protected:
  Events Read(const std::string& bytes) {
    std::ofstream(folder_.path() / kBinlogName, std::ios::binary) << bytes;
    return ReadEvents(folder_.path() / kBinlogName);
  }

  testing::TempFolder folder_;
};

TEST_F(File, ThatIsNoPlainBinlogIsRefused) {
  EXPECT_THAT([&] { Read(""); }, Fails(ErrorKind::kInvalid, "is not a binlog file"));
  EXPECT_THAT([&] { Read("SELECT 1"); }, Fails(ErrorKind::kInvalid, "is not a binlog file"));
  EXPECT_THAT([&] { Read("\375bin..."); }, Fails(ErrorKind::kInvalid, "is encrypted"));
}

TEST_F(File, GivesEventsLargerThanItsReads) {
  const Events events = OneRow().Begin().Insert(2, std::string(900'000, 'x')).Commit().events();
  std::string bytes = "\376bin";
  for (const std::string& event : events) bytes += event;
  EXPECT_TRUE(Read(bytes) == events);
}

TEST_F(File, ThatIsCutGivesItsWholeEventsOrNamesTheCutOne) {
  const std::string bytes = ReadFile(GoldenFile("compressed.binlog"));
  Events before;
  uint64_t offset = kFirstEventOffset;
  for (const std::string& event : Read(bytes)) {
    EXPECT_EQ(Read(bytes.substr(0, offset)), before);
    for (size_t part = 1; part < event.size(); part += 5) {
      ASSERT_THAT([&] { Read(bytes.substr(0, offset + part)); },
                  Fails(ErrorKind::kCorrupt, Place(offset)));
    }
    before.push_back(event);
    offset += event.size();
  }
  EXPECT_EQ(offset, bytes.size());
}

// Sizes, offsets and checksums are made to fit, so that the damage reaches the parsers.
void Mutate(Events& events, std::mt19937& random) {
  const size_t index = random() % events.size();
  std::string& event = events[index];
  const size_t body = event.size() - kHeaderSize - kChecksumSize;
  const size_t at = kHeaderSize + random() % (1 + (random() % 2 == 0 ? body : body % 64));
  switch (random() % 6) {
    case 0:
      event.erase(at, event.size() - kChecksumSize - at);
      break;
    case 1:
      event[4] = static_cast<char>(random() % 44);
      break;
    case 2:
      std::swap(event, events[random() % events.size()]);
      break;
    case 3:
      event[at] = "\0\x7f\xfc\xfe\xff"[random() % 5];
      break;
    default:
      event[at] = static_cast<char>(event[at] ^ 1 << random() % 8);
  }
  uint64_t offset = kFirstEventOffset;
  for (std::string& each : events) {
    offset += each.size();
    each = Restamped(each.replace(9, 8, Little(each.size(), 4) + Little(offset, 4)));
  }
}

TEST(Property, ACutOrMutatedBinlogGivesAResultOrAnErrorWithItsPlace) {
  std::mt19937 random(1);
  for (const std::string scenario : testing::kGoldenScenarios) {
    const Events whole = ReadEvents(GoldenFile(scenario + ".binlog"));
    int errors = 0;
    const int rounds = whole.size() > 100 ? 100 : 300;
    for (int round = 0; round < rounds; ++round) {
      SCOPED_TRACE(fmt::format("{}, round {}", scenario, round));
      Events events = whole;
      for (int i = 0; i <= round % 3; ++i) Mutate(events, random);
      Decoding decoding;
      decoding.options.statements_as_text = true;
      Recorder recorder;
      try {
        decoding.Run(events, recorder);
      } catch (const Error& error) {
        ++errors;
        EXPECT_THAT(error.kind(), ::testing::AnyOf(ErrorKind::kCorrupt, ErrorKind::kRefused));
        EXPECT_THAT(error.what(), ::testing::StartsWith("at "));
      }
    }
    EXPECT_GT(errors, 0);
    EXPECT_LT(errors, rounds);
  }
}

}  // namespace
}  // namespace millrace::binlog
