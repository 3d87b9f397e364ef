// What tests/e2e/test_mariadb*.py cannot have a server show.

#include <fstream>

#include "server/rows/compressed.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/binlog/recorder.h"

namespace millrace::binlog {
namespace {

using testing::BinlogBuilder;
using testing::Events;
using testing::Fails;
using testing::Little;

GtidSet Set(const char* text) { return GtidSet::Parse(text); }
Gtid One(const char* text) { return ParseMariaDbGtids(text).at(0); }

TEST(MariaDbGtids, APositionStandsForAllBeforeIt) {
  const GtidSet set = Set(" 10-2-7,\n2-1-42");
  EXPECT_EQ(set.ToString(), "2-1-42,10-2-7");
  EXPECT_TRUE(set.Contains(One("2-1-42")) && set.Contains(One("2-9-41")));
  for (const char* other : {"2-1-43", "2-9-42", "3-1-1"}) EXPECT_FALSE(set.Contains(One(other)));
  EXPECT_TRUE(Set("2-5-40").IsSubsetOf(set));
  EXPECT_FALSE(Set("2-5-42").IsSubsetOf(set));

  GtidSet sum = Set("2-5-40,10-3-8,11-1-1");
  sum.Add(set);
  EXPECT_EQ(sum, Set("2-1-42,10-3-8,11-1-1"));
}

TEST(MariaDbGtids, ADifferenceNamesItsRange) {
  const GtidSet set = Set("0-1-42,5-2-7");
  EXPECT_EQ(set.Minus(Set("0-3-5")).ToString(), "0-*-6..0-1-42,5-*-1..5-2-7");
  EXPECT_EQ(set.Minus(Set("0-1-41,5-9-7")).ToString(), "0-1-42,5-2-7");
  EXPECT_TRUE(set.Minus(set).empty());

  const GtidSet before = set.Minus(GtidSet::Only("0-1-42"));
  EXPECT_TRUE(Set("0-8-41,5-2-7").IsSubsetOf(before) && before.IsSubsetOf(Set("0-8-41,5-2-7")));
  EXPECT_FALSE(set.IsSubsetOf(before));
}

TEST(MariaDbGtids, NumbersThatFellBackGiveNoPosition) {
  EXPECT_EQ(GtidSet::After(ParseMariaDbGtids("0-2-9,0-3-4,0-1-10,1-1-2")), Set("0-1-10,1-1-2"));
  EXPECT_FALSE(GtidSet::After(ParseMariaDbGtids("0-2-9,0-1-9")));
  EXPECT_FALSE(GtidSet::After(ParseMariaDbGtids("0-2-9,0-1-8,1-1-2")));
}

TEST(MariaDbGtids, MalformedTextIsRefused) {
  for (const char* text : {"0-1", "0-1-0", "0-1-2-3", "0--1-2", "4294967296-1-1", "0-*-6..0-1-9"}) {
    EXPECT_THAT([&] { Set(text); }, Fails(ErrorKind::kInvalid, "0-1-42")) << text;
  }
  EXPECT_THAT([] { Set("0-1-5,0-2-6"); }, Fails(ErrorKind::kInvalid, "twice"));
}

BinlogBuilder MariaDbLog() {
  std::string version = "11.4.5-MariaDB-log";
  version.resize(50);
  BinlogBuilder log;
  log.Add(EventType::kFormatDescription, Little(4, 2) + version + Little(0, 4) + "\x13\x01");
  return log;
}

BinlogBuilder& Open(BinlogBuilder& log, uint64_t number, char flags) {
  return log.Add(EventType::kMariaDbGtid, Little(number, 8) + Little(3, 4) + flags + Little(0, 6));
}

TEST(MariaDbEvents, ThoseWithoutOffsetsFollowTheOneBefore) {
  BinlogBuilder log = MariaDbLog();
  Open(log, 1, 1).Query("CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT) CHARSET utf8mb4");
  Open(log, 2, 0).Insert(7).Commit();
  Events events = log.events();
  for (std::string& event : std::span(events).last(3).first(2)) {
    event = testing::Restamped(event.replace(13, 4, Little(0, 4)));
  }
  const Recorder recorded = Record(events, {}, {.by_gtid = true});
  EXPECT_EQ(recorded.ids, Strings{"7"});
  EXPECT_EQ(recorded.details, Record(log.events()).details);
  EXPECT_EQ(recorded.cursor().position.gtids, Set("3-1-2"));
}

TEST(MariaDbEvents, AnEncryptedFileIsNamedAsSuch) {
  const testing::TempFolder folder;
  const auto read = [&](uint16_t flags) {
    BinlogBuilder log = MariaDbLog();
    std::string bytes = "\376bin";
    for (const std::string& event : log.Add(EventType::kStartEncryption, "", flags).events()) {
      bytes += event;
    }
    std::ofstream(folder.path() / "log") << bytes;
    return testing::ReadEvents(folder.path() / "log");
  };
  EXPECT_THAT([&] { read(0); }, Fails(ErrorKind::kInvalid, "encrypted"));
  EXPECT_EQ(read(EventHeader::kIgnorable).size(), 4);
}

TEST(MariaDbEvents, CompressedDataMustHoldWhatItClaims) {
  const auto unpack = [](const std::string& head) {
    const std::string stored_block = "\x01" + Little(3, 2) + Little(~3U, 2) + "abc";
    rows::TextArena arena;
    rows::AppendUnpacked(head + stored_block, arena);
    return std::string(arena.Finish());
  };
  EXPECT_EQ(unpack("\x89\x03"), "abc");
  EXPECT_THAT([&] { unpack("\x89\x02"); },
              FailsAs({ErrorKind::kCorrupt, Cause::kDamaged}, "does not hold 2"));
  EXPECT_THAT([&] { unpack("\x89\x04"); },
              FailsAs({ErrorKind::kCorrupt, Cause::kDamaged}, "does not hold 4"));
  EXPECT_THAT([&] { unpack("\x8c\x3f\xff\xff\xff"); }, Fails(ErrorKind::kCorrupt, "claim"));
  EXPECT_THAT([&] { unpack("\x99\x03"); }, Fails(ErrorKind::kCorrupt, "unknown method"));
}

}  // namespace
}  // namespace millrace::binlog
