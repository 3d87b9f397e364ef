#include "coordinator/meta_file.h"

#include <fstream>

#include "tests/support/expect_error.h"
#include "tests/support/golden.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

using testing::Fails;
using testing::GoldenFile;

// Every later release has to read this file. A new format gets a new folder.
std::string Version1() {
  return ReadFile(MILLRACE_TEST_DATA "/../unit/coordinator/version-1/meta.dat");
}

class MetaFileTest : public ::testing::Test {
 protected:
  std::optional<DestinationRecord> Load(const std::string& content,
                                        const std::string& destination = "example") {
    std::ofstream(path_, std::ios::binary) << content;
    return MetaFile(folder_.path(), destination, {}).Load();
  }

  testing::TempFolder folder_;
  std::filesystem::path path_ = folder_.path() / "meta.dat";
  MetaFile file_{folder_.path(), "example", {"db", 3306}};
};

TEST_F(MetaFileTest, OnlyAMissingFileIsAFreshStart) {
  EXPECT_FALSE(file_.Load());
  std::filesystem::create_symlink("unmounted", path_);
  EXPECT_THAT([&] { file_.Load(); }, FailsAsDamaged(ErrorKind::kUnavailable, path_));
}

TEST_F(MetaFileTest, ReadsWhatCanalLeft) {
  Position position{
      .file = "mysql-bin.000002", .offset = 23179, .timestamp = 1798718705, .server_id = 1};
  DestinationRecord expected;
  expected.consumers[1001].cursor = Cursor{position};
  EXPECT_EQ(Load(ReadFile(GoldenFile("meta.gtid-off.dat")), "filepos"), expected);

  position.gtids = GtidSet::Parse("868ce294-0510-11f2-a19f-02fc00000001:1-38");
  expected.consumers[1001].cursor = Cursor{position};
  EXPECT_EQ(Load(ReadFile(GoldenFile("meta.gtid-on.dat"))), expected);
}

TEST_F(MetaFileTest, WritesCanalsMembersAsCanalDoes) {
  const std::string canal = ReadFile(GoldenFile("meta.gtid-on.dat"));
  const size_t start = canal.find(R"("clientIdentity")");
  const std::string client = canal.substr(start, canal.find("}]") - start);
  MetaFile(folder_.path(), "example", {"localhost", 21306}).Save(Load(canal).value());
  EXPECT_THAT(ReadFile(path_), ::testing::HasSubstr(client));
}

TEST_F(MetaFileTest, FormatVersion1StaysReadable) { EXPECT_EQ(Load(Version1()), Version1Record()); }

TEST_F(MetaFileTest, WritesFormatVersion1) {
  file_.Save(Version1Record());
  EXPECT_EQ(ReadFile(path_), Version1());
  file_.Save({});
  EXPECT_EQ(file_.Load(), DestinationRecord());
}

TEST_F(MetaFileTest, AnEmptyOrCutFileIsAnErrorThatNamesIt) {
  EXPECT_THAT([&] { Load(""); }, FailsAsDamaged(ErrorKind::kCorrupt, "it is empty. Restore it"));
  const std::string whole = Version1();
  for (size_t size = 1; size < whole.size(); size += 7) {
    ASSERT_THAT([&] { Load(whole.substr(0, size)); }, FailsAsDamaged(ErrorKind::kCorrupt, path_));
  }
}

TEST_F(MetaFileTest, ADamagedFileIsAnErrorAndIsLeftAsItIs) {
  const std::string whole = Version1();
  for (const std::string& damaged :
       {std::string(whole.size(), '\0'), std::string("{}"), std::string("null"), whole + whole,
        std::string(R"({"clientDatas":{},"destination":"example"})"),
        Replaced(whole, "clientDatas", "clientData"), Replaced(whole, "postion", "position"),
        Replaced(whole, "1001", "\"1001\""), Replaced(whole, ":1-9", ":9-1"),
        Replaced(whole, "series", "turn")}) {
    EXPECT_THAT([&] { Load(damaged); }, FailsAsDamaged(ErrorKind::kCorrupt, path_)) << damaged;
    EXPECT_EQ(ReadFile(path_), damaged);
  }
}

TEST_F(MetaFileTest, AnotherDestinationsFileIsNotTaken) {
  EXPECT_THAT([&] { Load(Version1(), "orders"); },
              FailsAsDamaged(ErrorKind::kCorrupt, "it belongs to the destination 'example'"));
}

TEST_F(MetaFileTest, ALaterFormatIsRefusedAndNotCalledDamage) {
  const std::string later = Replaced(Version1(), R"(Shanghai","version":1)", R"(","version":2)");
  EXPECT_THAT([&] { Load(later); }, FailsAsDamaged(ErrorKind::kRefused, "its format is version 2"));
}

TEST(FolderLock, HasOneHolderAtATime) {
  const testing::TempFolder parent;
  const std::filesystem::path folder = parent.path() / "data" / "example";
  std::optional<FolderLock> first(folder);
  EXPECT_THAT([&] { const FolderLock second(folder); },
              Fails(ErrorKind::kUnavailable, folder.string() + " is in use by another process"));
  EXPECT_NO_THROW(const FolderLock other(parent.path() / "data" / "other"));
  first.reset();
  EXPECT_NO_THROW(const FolderLock second(folder));
  EXPECT_THAT([&] { const FolderLock under_a_file(folder / "meta.lock" / "x"); },
              Fails(ErrorKind::kUnavailable, "cannot create"));
}

}  // namespace
}  // namespace millrace::coordinator
