#include "server/source/locate.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"

namespace millrace::source {
namespace {

using testing::Fails;

constexpr const char* kOrigin = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa";
constexpr uint32_t kSourceId = 7;

GtidSet GtidsUpTo(int last) { return GtidSet::Parse(fmt::format("{}:1-{}", kOrigin, last)); }

// Transaction 9 lies between the offsets 100 and 400. Its BEGIN is at 150, and its COMMIT at 350.
FoundGroup NinthTransaction() {
  return {.before = {.file = "bin.000002", .offset = 100, .server_id = 1},
          .after = {.file = "bin.000002", .offset = 400, .server_id = 1},
          .group = {.transactional = true,
                    .begin = {.offset = 150, .timestamp = 1000, .server_id = 1},
                    .end = {.offset = 350, .timestamp = 1002, .server_id = 1}},
          .gtid = Gtid{kOrigin, 9}};
}

Position CanalsCursor(uint64_t offset, uint32_t time, std::optional<GtidSet> gtids = {}) {
  return {.gtids = std::move(gtids),
          .file = "bin.000002",
          .offset = offset,
          .timestamp = time,
          .server_id = 1};
}

uint64_t ResumedOffset(const Position& foreign, const FoundGroup& found = NinthTransaction()) {
  return ResumeByOffset(found, foreign, kSourceId).offset;
}

TEST(ResumeByOffset, PassesATransactionOnlyIfItsCommitWasAcknowledged) {
  EXPECT_EQ(ResumedOffset(CanalsCursor(150, 1000)), 100);
  EXPECT_EQ(ResumedOffset(CanalsCursor(250, 1001)), 100);
  EXPECT_EQ(ResumedOffset(CanalsCursor(350, 1002)), 400);
}

TEST(ResumeByOffset, RepeatsDdl) {
  FoundGroup ddl = NinthTransaction();
  ddl.group.transactional = false;
  EXPECT_EQ(ResumedOffset(CanalsCursor(350, 1002), ddl), 100);
}

TEST(ResumeByOffset, RepeatsACompressedTransactionWhoseEventsShareAnOffset) {
  FoundGroup compressed = NinthTransaction();
  compressed.group.begin = compressed.group.end;
  EXPECT_EQ(ResumedOffset(CanalsCursor(350, 1002), compressed), 100);
}

TEST(ResumeByOffset, TakesABoundaryThatAPersonNames) {
  EXPECT_EQ(ResumedOffset({.file = "bin.000002", .offset = 100}), 100);
  EXPECT_EQ(ResumedOffset({.file = "bin.000002", .offset = 100, .server_id = kSourceId}), 100);
  EXPECT_EQ(ResumedOffset({.file = "bin.000002", .offset = 4}), 100);
}

TEST(ResumeByOffset, RefusesAnEventOfAnotherTimeServerOrFile) {
  Position other_server = CanalsCursor(350, 1002);
  other_server.server_id = 2;
  Position other_file = CanalsCursor(350, 1002);
  other_file.file = "bin.000001";
  for (const Position& foreign :
       {CanalsCursor(350, 999), CanalsCursor(250, 1003), other_server, other_file})
    EXPECT_THAT([&] { ResumedOffset(foreign); }, Fails(Cause::kBinlogReset, "no such event"));
}

TEST(ResumeByGtids, RepeatsATransactionOfWhichCanalReadOnlyTheBegin) {
  EXPECT_EQ(ResumeByGtids(NinthTransaction(), CanalsCursor(150, 1000, GtidsUpTo(9))).gtids,
            GtidsUpTo(8));
  EXPECT_EQ(ResumeByGtids(NinthTransaction(), CanalsCursor(350, 1002, GtidsUpTo(9))).gtids,
            GtidsUpTo(9));
}

TEST(ResumeByGtids, KeepsOnlyTheGtidsIfTheFileIsAnotherServers) {
  const Position foreign = CanalsCursor(150, 555, GtidsUpTo(9));
  const Position expected{.gtids = GtidsUpTo(9), .timestamp = 555, .server_id = 1};
  EXPECT_EQ(ResumeByGtids(NinthTransaction(), foreign), expected);
  EXPECT_EQ(ResumeByGtids(std::nullopt, foreign), expected);
}

TEST(ResumeByGtids, OnMariaDbGoesBackToThePreviousTransaction) {
  FoundGroup found = NinthTransaction();
  found.gtid = ParseMariaDbGtids("0-1-9").at(0);
  found.before.gtids = GtidSet::Parse("0-2-8");
  EXPECT_EQ(ResumeByGtids(found, CanalsCursor(150, 1000, GtidSet::Parse("0-1-9"))), found.before);
}

// Each file was begun at 100 times its number.
std::string FileAtTime(const ServerFacts& server, int64_t seconds) {
  return FileAt(server, seconds,
                [](const std::string& file) { return 100U * (file.back() - '0'); });
}

TEST(FileAt, StartsInTheLastFileThatWasBegunBeforeTheTime) {
  const ServerFacts server{.files = {{"bin.000002"}, {"bin.000003"}, {"bin.000004"}}};
  EXPECT_EQ(FileAtTime(server, 301), "bin.000003");
  EXPECT_EQ(FileAtTime(server, 300), "bin.000002");  // It may have events of the same second.
  EXPECT_EQ(FileAtTime(server, 900), "bin.000004");
}

TEST(FileAt, TakesATimeBeforeTheOldestFileOnlyIfNothingWasPurged) {
  EXPECT_EQ(FileAtTime({.files = {{"bin.000001"}}}, 50), "bin.000001");
  EXPECT_THAT([] { FileAtTime({.files = {{"bin.000002"}}}, 50); },
              Fails(Cause::kPurged, "the oldest file, bin.000002, was begun at 200000"));
  EXPECT_THAT(([] { FileAtTime({.purged = GtidsUpTo(3), .files = {{"bin.000001"}}}, 50); }),
              Fails(Cause::kPurged, "the time 50000 was purged"));
}

}  // namespace
}  // namespace millrace::source
