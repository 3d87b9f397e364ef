#include "server/destination/destination.h"

#include "coordinator/meta_file.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::destination {
namespace {

// A request that has found the old destination of a reload may run after the new one has started.
TEST(ClosedDestination, WritesNothingOverItsSuccessor) {
  const testing::TempFolder folder;
  const auto open = [&folder] {
    return std::make_unique<coordinator::MetaFile>(folder.path(), "example", SourceAddress());
  };
  coordinator::DestinationRecord record;
  record.consumers[1001].cursor = Cursor{{.file = "b.000001", .offset = 4}};
  open()->Save(record);
  // A lazy one connects to nothing.
  Destination old({.name = "example", .lazy = true, .history = {.file = ":memory:"}}, open(),
                  nullptr);
  ASSERT_TRUE(old.Close());

  record.consumers[1002].cursor = Cursor{{.file = "b.000001", .offset = 400}};
  open()->Save(record);
  EXPECT_THAT([&] { old.Unsubscribe(1001); }, testing::Fails(ErrorKind::kCancelled, "is stopping"));
  EXPECT_EQ(open()->Load(), record);
}

}  // namespace
}  // namespace millrace::destination
