#include "server/admin/passage.h"

#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

class Passing : public AdminTest {
 protected:
  std::string Obstacle(const std::string& position) {
    AdminContext context = Open();
    return AwaitPassage(context, 7, position, {}).obstacle;
  }
};

TEST_F(Passing, ItNeedsNoSourceForGtidsOrAnOffset) {
  Position position = At(500);
  position.gtids = Gtids("1-9");
  Subscribe(7, CursorAt(position));
  EXPECT_EQ(Obstacle(kUuid + ":3-9"), "");
  EXPECT_THAT(Obstacle(kUuid + ":3-11"), ::testing::HasSubstr(kUuid + ":10-11"));
  EXPECT_EQ(Obstacle("mysql-bin.000001:500"), "");
  EXPECT_EQ(Obstacle("mysql-bin.000001:501"), "its cursor is before that");
  EXPECT_THAT(Obstacle("other-bin.000001:4"), ::testing::HasSubstr("another server"));
}

TEST_F(Passing, TablesThatANewFilterAddsCount) {
  settings_.filter.tables = "wide";
  Subscribe(7, CursorAt(At(500))).cursor->snapshot = {.order = SnapshotRequest::kNone,
                                                      .filter = FilterText{"narrow"}};
  EXPECT_EQ(Obstacle("mysql-bin.000001:4"), "it has not read by its new filter yet");
  settings_.filter.tables = "narrow";
  EXPECT_EQ(Obstacle("mysql-bin.000001:4"), "");
  settings_.outputs["bi"] = {.name = "bi", .client_id = 7, .filter = "another"};
  EXPECT_EQ(Obstacle("mysql-bin.000001:4"), "it has not read by its new filter yet");
}

TEST_F(Passing, RowsThatItStillLacksCount) {
  Subscribe(7, CursorAt(At(500))).snapshot = SnapshotRequest{};
  EXPECT_THAT(Obstacle("mysql-bin.000001:4"), ::testing::HasSubstr("snapshot is not complete"));
  stored_.consumers.at(7).snapshot.reset();
  stored_.outputs["bi"] = {.client_id = 7, .set_aside = {{}}};
  EXPECT_EQ(Obstacle("mysql-bin.000001:4"), "it lacks 1 row set aside");
}

}  // namespace
}  // namespace millrace::admin
