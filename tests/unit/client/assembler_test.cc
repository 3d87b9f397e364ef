#include "client/assembler.h"

#include <gmock/gmock.h>

#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/client/entries.h"

namespace millrace::client {
namespace {

using ::testing::ElementsAre;
using testing::Fails;

Entries ThreeRows() {
  return {BeginEntry(), InsertEntry(1), InsertEntry(2), InsertEntry(3), EndEntry()};
}

TEST(Assembler, AcksWithinATransactionOnlyIfTheServerReplaysItWhole) {
  const Options options;
  for (const bool replays_whole : {false, true}) {
    Assembler assembler(options, replays_whole);
    std::vector<Unit> units;
    assembler.Add(BatchOf(1, Entries{BeginEntry(), InsertEntry(1)}), units);
    assembler.Add(BatchOf(-1, {}), units);  // The server's buffer is full.
    EXPECT_EQ(assembler.TakeAck(0).has_value(), replays_whole);
    assembler.Add(BatchOf(2, Entries{InsertEntry(2), EndEntry()}), units);
    EXPECT_EQ(assembler.TakeAck(0), std::nullopt);
    EXPECT_EQ(assembler.TakeAck(1), replays_whole ? 2 : 1);
    ASSERT_EQ(units.size(), 1);
    EXPECT_THAT(NumbersOf(units[0]), ElementsAre(1, 2));
  }
}

TEST(Assembler, SpillsOnlyBeyondItsMemoryAndLetsTheFrameGo) {
  const testing::TempFolder folder;
  const size_t size = 3 * InsertEntry(1).size();
  for (const size_t memory : {size, size - 1}) {
    const Options options{.transaction_memory = memory, .spill_folder = folder.path()};
    std::vector<Unit> units;
    const ReceivedBatch batch = BatchOf(1, ThreeRows());
    Assembler(options, true).Add(batch, units);
    EXPECT_EQ(units.at(0).is_spilled(), memory < size);
    EXPECT_EQ(batch.frame.use_count(), memory < size ? 1 : 2);
    for (int pass = 0; pass < 2; ++pass) EXPECT_THAT(NumbersOf(units[0]), ElementsAre(1, 2, 3));
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

TEST(Assembler, RefusesATransactionOverTheLimit) {
  const size_t size = 3 * InsertEntry(1).size();
  EXPECT_EQ(UnitsOf(ThreeRows(), {.transaction_limit = size}).size(), 1);
  EXPECT_THAT([&] { UnitsOf(ThreeRows(), {.transaction_limit = size - 1}); },
              Fails(ErrorKind::kRefused, "transaction limit"));
}

TEST(Assembler, NamesASpillFolderThatIsMissing) {
  const testing::TempFolder folder;
  const Options options{.transaction_memory = 1, .spill_folder = folder.path() / "absent"};
  EXPECT_THAT([&] { UnitsOf(ThreeRows(), options); }, Fails(ErrorKind::kUnavailable, "absent"));
}

TEST(Assembler, MarksRowsThatLackTheirBeginOrEnd) {
  std::vector<bool> whole;
  for (const Unit& unit : UnitsOf({InsertEntry(1), EndEntry(), BeginEntry(), InsertEntry(2),
                                   BeginEntry(), InsertEntry(3), EndEntry()})) {
    whole.push_back(unit.is_whole());
  }
  EXPECT_THAT(whole, ElementsAre(false, false, true));
}

std::set<uint64_t> ExclusiveKeysOf(const std::string& table, const RowText& row) {
  std::set<uint64_t> keys;
  for (const Lock& lock : PrimaryKeysOf(UnitsOf({RowsEntry(table, {row})}).at(0)).locks) {
    if (lock.exclusive) keys.insert(lock.key);
  }
  return keys;
}

TEST(PrimaryKeys, IgnoreAsciiCaseAndTrailingBlanksButNotTheTable) {
  const std::set<uint64_t> keys = ExclusiveKeysOf("t", {.after = "abc"});
  EXPECT_EQ(keys, ExclusiveKeysOf("t", {.before = "ABC  "}));
  EXPECT_NE(keys, ExclusiveKeysOf("t", {.after = " abc"}));
  EXPECT_NE(keys, ExclusiveKeysOf("u", {.after = "abc"}));
}

}  // namespace
}  // namespace millrace::client
