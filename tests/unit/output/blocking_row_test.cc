#include "server/output/mysql/blocking_row.h"

#include <gtest/gtest.h>

namespace millrace::output {
namespace {

class BlockingRowTest : public ::testing::Test {
 protected:
  // Returns whether the row is offered as the blocking one.
  bool Blocks(const std::string& key, bool is_set_aside = false) {
    bool blocks = false;
    const auto answer = [&](const BadRow& row) {
      blocks = !row.is_next_in_line;
      return is_set_aside;
    };
    EXPECT_EQ(blocking_.Offer({.packed_keys = {key}, .position = "b.1:4"}, answer), is_set_aside);
    return blocks;
  }

  BlockingRow blocking_;
};

TEST_F(BlockingRowTest, ItStaysInWhicheverOrderTheWorkersMeetTheRows) {
  EXPECT_TRUE(Blocks("71"));
  EXPECT_FALSE(Blocks("72"));
  blocking_.BeginAttempt();
  EXPECT_FALSE(Blocks("72"));
  EXPECT_TRUE(Blocks("71"));
}

TEST_F(BlockingRowTest, TheNextFollowsOneThatIsSetAside) {
  EXPECT_TRUE(Blocks("71"));
  EXPECT_FALSE(Blocks("70", true));
  EXPECT_FALSE(Blocks("72"));
  EXPECT_TRUE(Blocks("71", true));
  EXPECT_TRUE(Blocks("72"));
}

TEST_F(BlockingRowTest, TheNextFollowsOneThatIsNoLongerRefused) {
  EXPECT_TRUE(Blocks("71"));
  blocking_.BeginAttempt();
  EXPECT_FALSE(Blocks("72"));
  blocking_.BeginAttempt();
  EXPECT_TRUE(Blocks("72"));
}

}  // namespace
}  // namespace millrace::output
