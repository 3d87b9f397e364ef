#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"
#include "tests/support/expect_error.h"
#include "tests/support/fake_zk_client.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

using testing::Fails;
using testing::FakeZkClient;

class AdoptionTest : public ::testing::Test {
 protected:
  testing::TempFolder folder_;
  MetaFile file_{folder_.path(), "example", {}};
  testing::FakeEnsemble ensemble_;
  FakeZkClient zk_{ensemble_};
  ZkCursorStore store_{zk_, "example", {}};
};

TEST_F(AdoptionTest, WithoutAFileNothingIsStored) {
  file_.MoveInto(store_);
  EXPECT_FALSE(store_.Load());
}

TEST_F(AdoptionTest, MovesTheRecordOnceAndSetsTheFileAside) {
  DestinationRecord expected = Version1Record();
  file_.Save(expected);
  file_.MoveInto(store_);
  file_.MoveInto(store_);
  expected.edits = expected.consumers[-2].edit = expected.consumers[1001].edit = 1;
  expected.consumers[-2].cursor = expected.start;
  EXPECT_EQ(store_.Load(), expected);
  EXPECT_THAT([&] { file_.Load(); }, FailsAsDamaged(ErrorKind::kRefused, "meta.dat.adopted"));
}

TEST_F(AdoptionTest, ZooKeepersCursorCountsAndTheFilesBecomesThePreviousOne) {
  store_.Edit([](DestinationRecord& record) {
    record.start = CursorAt(4);
    record.time_zone = "UTC";
    record.series = 9;
    record.consumers[1001].cursor = CursorAt(900);
  });
  const DestinationRecord local = Version1Record();
  file_.Save(local);
  file_.MoveInto(store_);
  const DestinationRecord record = store_.Load().value();
  EXPECT_EQ(record.consumers.at(1001).cursor, CursorAt(900));
  EXPECT_EQ(record.previous.at(1001), local.consumers.at(1001).cursor->position);
  EXPECT_TRUE(record.consumers.contains(-2));
  EXPECT_EQ(record.start, CursorAt(4));
  EXPECT_EQ(record.time_zone, "UTC");
  EXPECT_EQ(record.series, 9U);
}

TEST_F(AdoptionTest, TheFileStaysUntilZooKeeperHasAnswered) {
  file_.Save(Version1Record());
  zk_.in_transit = [this](FakeZkClient::Leg, const std::vector<Op>&) {
    return ensemble_.Find(ZkPaths("example").state()) == nullptr;
  };
  EXPECT_THAT([&] { file_.MoveInto(store_); }, Fails(ErrorKind::kUnavailable, "ZooKeeper"));
  EXPECT_EQ(file_.Load(), Version1Record());
  zk_.in_transit = nullptr;
  file_.MoveInto(store_);
  EXPECT_EQ(store_.Load()->consumers.at(1001).cursor, Version1Record().consumers.at(1001).cursor);
}

TEST_F(AdoptionTest, TheFileOfARunningServerIsLeftAlone) {
  file_.Save(Version1Record());
  const FolderLock server(folder_.path());
  EXPECT_THAT([&] { file_.MoveInto(store_); }, Fails(ErrorKind::kUnavailable, "in use"));
  EXPECT_FALSE(store_.Load());
}

}  // namespace
}  // namespace millrace::coordinator
