#include "base/spill_file.h"

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace {
namespace {

using testing::Fails;

std::vector<std::string> AllRecordsOf(const SpilledRecords& records) {
  std::vector<std::string> all;
  records.ForEach([&all](std::string_view record) { all.emplace_back(record); });
  return all;
}

TEST(SpillFile, GivesBackWhatWasAppendedWithinBoundedMemory) {
  const testing::TempFolder folder;
  SpillFile file(folder.path());
  constexpr size_t kSpillLimit = SpillOptions::kDefaultMemoryLimit;
  std::mt19937 random(3);
  std::string model;
  std::vector<size_t> starts = {0};
  for (int step = 0; step < 400; ++step) {
    const size_t piece = random() % starts.size();
    if (step % 40 == 39) {
      starts.resize(step % 120 == 119 ? 1 : piece + 1);
      model.resize(starts.back());
      file.Truncate(starts.back());
    } else if (step % 31 == 30) {
      file.MoveToDisk();
    } else if (step % 2 == 0) {
      const size_t size = step % 100 == 10 ? kSpillLimit + 1 : random() % 900'000;
      const std::string bytes = std::to_string(step) + std::string(size, static_cast<char>(step));
      file.Append(bytes);
      starts.push_back((model += bytes).size());
    } else if (piece > 0) {
      const size_t size = starts[piece] - starts[piece - 1];
      ASSERT_TRUE(file.Read(starts[piece - 1], size) ==
                  std::string_view(model).substr(starts[piece - 1], size))
          << step;
    }
    ASSERT_EQ(file.size(), model.size());
    ASSERT_LE(file.memory(), 2 * kSpillLimit);
  }
}

TEST(SpillFile, NeedsItsFolderOnlyBeyondTheMemoryLimit) {
  const testing::TempFolder folder;
  const std::filesystem::path missing = folder.path() / "missing";
  SpillFile file(missing, {.memory_limit = 4, .create_action = "spill to"});
  file.Append("1234");
  EXPECT_EQ(file.Read(0, 4), "1234");
  EXPECT_THAT(
      [&] { file.Append("5"); },
      Fails(ErrorKind::kUnavailable, "cannot spill to " + missing.string() + ": No such file"));
}

TEST(SpillFile, MovesToAFileThatHasNoName) {
  const testing::TempFolder folder;
  SpillFile file(folder.path());
  const std::string bytes(1000, 'x');
  file.Append(bytes);
  file.MoveToDisk();
  EXPECT_LT(file.memory(), bytes.size());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_EQ(file.Read(0, bytes.size()), bytes);
}

TEST(SpillFile, DoesNotGiveBackTruncatedBytesThatItHadRead) {
  const testing::TempFolder folder;
  SpillFile file(folder.path(), {.memory_limit = 0});
  file.Append("kept");
  file.Append("old");
  EXPECT_EQ(file.Read(4, 3), "old");
  file.Truncate(4);
  file.Append("new");
  EXPECT_EQ(file.Read(4, 3), "new");
}

TEST(SpillFile, AWriteThatFailsHalfwayThrowsAndAddsNothing) {
  const testing::TempFolder folder;
  SpillFile file(folder.path(), {.memory_limit = 0});
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tiny{4, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  std::string message;
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &tiny), 0);
  try {
    file.Append("too long");
  } catch (const Error& error) {
    message = error.what();
  }
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &usual), 0);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(message, "cannot write to " + folder.path().string() + ": File too large");
  file.Append("next");
  EXPECT_EQ(file.Read(0, file.size()), "next");
}

TEST(SpilledRecords, KeepTheirOrderAndSizesWhereverTheyAreHeld) {
  const testing::TempFolder folder;
  const std::vector<std::string> all = {"", "a", std::string(300'000, 'b'), "", "last", ""};
  for (const size_t limit : {0, 8, 10, 1'000'000}) {
    SpilledRecords records(folder.path(), {.memory_limit = limit});
    for (const std::string& record : all) records.Append(record);
    EXPECT_EQ(records.count(), all.size());
    EXPECT_TRUE(AllRecordsOf(records) == all) << limit;
  }
}

TEST(SpilledRecords, ARecordOutlastsAnotherPassOverTheList) {
  const testing::TempFolder folder;
  SpilledRecords records(folder.path(), {.memory_limit = 0});
  for (const char letter : {'a', 'b', 'c'}) records.Append(std::string(200'000, letter));
  std::string letters;
  records.ForEach([&](std::string_view record) {
    EXPECT_EQ(AllRecordsOf(records).size(), 3);
    letters += record.back();
  });
  EXPECT_EQ(letters, "abc");
}

}  // namespace
}  // namespace millrace
