#include "base/files.h"

#include <fcntl.h>

#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace {
namespace {

using namespace std::string_literals;
using testing::Fails;

TEST(Files, AReplacementIsWholeOrNotAtAll) {
  const testing::TempFolder folder;
  const std::filesystem::path path = folder.path() / "file";
  const std::filesystem::path next = folder.path() / "file.new";
  const std::string large = "\0\r\n"s + std::string(100'000, 'x');
  ReplaceFile(path, large);
  EXPECT_TRUE(ReadFile(path) == large);

  WriteAll(OpenFile(next, O_WRONLY | O_CREAT), "left by a crash", next);
  ReplaceFile(path, "short");
  EXPECT_EQ(ReadFile(path), "short");
  EXPECT_FALSE(std::filesystem::exists(next));

  std::filesystem::create_directory(next);
  EXPECT_THAT([&] { ReplaceFile(path, "lost"); }, Fails(ErrorKind::kUnavailable, next));
  EXPECT_EQ(ReadFile(path), "short");
}

TEST(Files, AFailureNamesThePathAndTheReason) {
  const testing::TempFolder folder;
  const std::string missing = folder.path() / "missing";
  EXPECT_THAT([&] { ReadFile(missing); },
              Fails(ErrorKind::kUnavailable, "cannot open " + missing + ": No such file"));
  EXPECT_THAT([&] { ReadFile(folder.path()); }, Fails(ErrorKind::kUnavailable, "Is a directory"));
  EXPECT_THAT([&] { WriteAll(OpenFile(missing, O_RDONLY | O_CREAT), "x", missing); },
              Fails(ErrorKind::kUnavailable, "cannot write to " + missing));
}

}  // namespace
}  // namespace millrace
