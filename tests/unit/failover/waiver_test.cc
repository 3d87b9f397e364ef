#include "server/failover/waiver.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"

namespace millrace::failover {
namespace {

using testing::Fails;

constexpr const char* kOldUuid = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa";
constexpr const char* kNewUuid = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb";

// Transactions of the old source.
GtidSet Old(const std::string& numbers) { return GtidSet::Parse(kOldUuid + (":" + numbers)); }

Position At(const std::string& numbers) {
  return {.gtids = Old(numbers),
          .server_uuid = kOldUuid,
          .file = "bin.000007",
          .offset = 900,
          .timestamp = 1234,
          .server_id = 1};
}

source::ServerFacts NewSource(const GtidSet& executed, const GtidSet& purged = {}) {
  return {.version = 80402,
          .uuid = kNewUuid,
          .gtid_mode = true,
          .executed = executed,
          .purged = purged};
}

TEST(Waive, TakesOutOnlyWhatIsNamedAndLost) {
  const Cursor waived = Waive({At("1-9"), "v"}, NewSource(Old("1-5")), Old("4-7"));
  // The file and offset were those of the whole set.
  EXPECT_EQ(waived.position,
            (Position{.gtids = Old("1-5:8-9"), .timestamp = 1234, .server_id = 1}));
}

TEST(Waive, AddsOnlyWhatIsNamedAndPurged) {
  const Cursor waived = Waive({At("1-2"), "v"}, NewSource(Old("1-9"), Old("1-6")), Old("4-8"));
  EXPECT_EQ(waived.position.gtids, Old("1-2:4-6"));
}

TEST(Waive, LeavesACursorThatIsNotConcerned) {
  const Cursor cursor{.position = At("1-3"), .schema_version = "v", .delivered = Old("1-4")};
  EXPECT_EQ(Waive(cursor, NewSource(Old("1-9")), Old("2-20")), cursor);
}

TEST(Waive, ReachesWhatWasDeliveredOrAcknowledgedBehindAnOpenXa) {
  const Cursor waived =
      Waive({At("1-3"), "v", At("1-6"), Old("1-8")}, NewSource(Old("1-4")), Old("5-7"));
  EXPECT_EQ(waived.position, At("1-3"));
  EXPECT_EQ(waived.acknowledged->gtids, Old("1-4"));
  EXPECT_EQ(waived.delivered, Old("1-4:8"));
}

TEST(Waive, RefusesWhereItCouldHideMore) {
  const auto waive = [](const source::ServerFacts& server, const Position& position) {
    return [=] { Waive({position, "v"}, server, Old("6-9")); };
  };
  source::ServerFacts same = NewSource(Old("1-5"));
  same.uuid = kOldUuid;
  EXPECT_THAT(waive(same, At("1-9")), Fails(ErrorKind::kRefused, "transactions of its own"));

  source::ServerFacts mariadb = NewSource(Old("1-5"));
  mariadb.version = tsdb::kMariaDb + 101100;
  EXPECT_THAT(waive(mariadb, At("1-9")), Fails(ErrorKind::kRefused, "MySQL's GTIDs"));
  EXPECT_THAT(waive(NewSource(Old("1-5")), {.file = "bin.000007"}),
              Fails(ErrorKind::kRefused, "MySQL's GTIDs"));
}

}  // namespace
}  // namespace millrace::failover
