// What every HistoryStore has to do. It runs on the embedded store, or on the MySQL database whose
// JDBC URL is in MILLRACE_TEST_TSDB, as the suite e2e_history has it.

#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "base/crypto.h"
#include "base/text.h"
#include "server/config/locations.h"
#include "server/history/schema_history.h"
#include "tests/support/temp_folder.h"
#include "tsdb/pruning.h"

namespace millrace::history {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using tsdb::History;
using tsdb::VersionRecord;

class Store : public ::testing::Test {
 protected:
  // `name` keeps the connections of two calls apart.
  SchemaHistory Connect(uint32_t name = 0) const {
    config::HistorySettings settings{.file = folder_.path() / "new" / "folder" / "history.db"};
    if (const char* url = std::getenv("MILLRACE_TEST_TSDB")) {
      settings.shared = config::ParseJdbcUrl(folder_.path(), url);
      settings.shared->server.replica_id = name;
    }
    return {settings, a_};
  }

  tsdb::HistoryStore& store() { return schemas_.store(); }

  std::vector<std::string> Ids(const std::optional<std::string>& identity = std::nullopt) {
    std::vector<std::string> ids;
    for (const VersionRecord& record : store().ListVersions(a_, identity)) ids.push_back(record.id);
    return ids;
  }

  // A first checkpoint and a version for each of `count` new tables.
  std::vector<std::string> Chain(int count, const std::string& root = "root") {
    History history = History::Begin(store(), a_, tsdb::Schema(), {root});
    std::vector<std::string> ids = {history.version()};
    for (int i = 0; i < count; ++i) {
      history.Apply({.sql = "CREATE TABLE d.t" + std::to_string(i) + " (a INT)"}, {"step"});
      ids.push_back(history.version());
    }
    return ids;
  }

  size_t Prune(const std::set<std::string>& needed, int64_t horizon = INT64_MAX) {
    return tsdb::Prune(store(), a_, store().ClaimPruning(a_), needed, horizon);
  }

  const millrace::testing::TempFolder folder_;
  const std::string a_ = "a" + ToHex(RandomBytes(8));
  const SchemaHistory schemas_ = Connect();
  const VersionRecord record_{"id", "", std::string("\0\xff'\\", 4), "uuid:1", "{}", 1700000000};
};

TEST_F(Store, VersionsComeInTheirOrderAcrossPages) {
  std::vector<std::string> ids;
  for (int number = 520; number > 0; --number) {
    ids.push_back(std::to_string(number));
    store().AddVersion(a_, {.id = ids.back(),
                            .parent = number == 300 ? "" : "parent",
                            .identity = number == 7 ? "7@7" : "7"});
  }
  EXPECT_EQ(Ids(), ids);
  EXPECT_EQ(store().LastVersion(a_).value_or(record_).id, "1");
  ids.clear();
  store().VisitVersions(a_, {.first_or_containing = "@"},
                        [&ids](const VersionRecord& record) { ids.push_back(record.id); });
  EXPECT_THAT(ids, ::testing::ElementsAre("300", "7"));
}

TEST_F(Store, ListsTheHistoriesOfANameByTheirLastWrite) {
  EXPECT_EQ(store().LastVersion(a_), std::nullopt);
  for (const char* suffix : {"#1", "", "#2", "2", "$"}) store().AddVersion(a_ + suffix, record_);
  store().AddVersion(a_ + "#1", {.id = "later"});
  EXPECT_THAT(store().ListHistories(a_), ::testing::ElementsAre(a_ + "#1", a_ + "#2", a_));
}

TEST_F(Store, ThreadsAndConnectionsMayStartAndWriteTogether) {
  std::vector<std::string> store_ids(4);
  std::vector<std::jthread> threads;
  threads.reserve(store_ids.size());
  for (uint32_t thread = 0; thread < store_ids.size(); ++thread) {
    threads.emplace_back([&, thread] {
      const SchemaHistory own = Connect(thread + 1);
      store_ids[thread] = own.store().Id();
      for (int i = 0; i < 10; ++i) {
        const VersionRecord record{.id = std::to_string(i), .content = "change"};
        for (tsdb::HistoryStore* each : {&own.store(), &store()}) {
          each->AddVersion(a_, record);
          EXPECT_EQ(each->FindVersion(a_, record.id), record);
        }
      }
    });
  }
  threads.clear();
  EXPECT_THAT(store_ids, ::testing::Each(store().Id()));
  EXPECT_EQ(Ids().size(), 10);
}

TEST_F(Store, KeepsBytesBeyondThePacketLimitAcrossConnections) {
  const std::string large = RandomBytes(5 << 20);
  store().AddVersion(a_, record_);
  store().AddCheckpoint(a_, "id", large);
  const SchemaHistory other = Connect(1);
  EXPECT_EQ(other.store().FindVersion(a_, "id"), record_);
  EXPECT_TRUE(other.store().FindCheckpoint(a_, "id") == large);
}

TEST_F(Store, KeepsDestinationsApart) {
  store().AddVersion(a_, record_);
  store().AddCheckpoint(a_, "id", "bytes");
  for (const std::string& other : {"A" + a_.substr(1), a_ + " ", std::string("' OR ''='")}) {
    EXPECT_EQ(store().FindVersion(other, "id"), std::nullopt);
    EXPECT_EQ(store().FindCheckpoint(other, "id"), std::nullopt);
    EXPECT_THAT(store().ListVersions(other, std::nullopt), IsEmpty());
    EXPECT_TRUE(store().Remove(other, store().ClaimPruning(other), {"id"}));
  }
  EXPECT_EQ(store().FindVersion(a_, "id"), record_);
}

TEST_F(Store, TheFirstWriteStays) {
  store().AddVersion(a_, record_);
  store().AddVersion(a_, {.id = "id", .position = "elsewhere"});
  store().AddCheckpoint(a_, "id", "first");
  store().AddCheckpoint(a_, "id", std::string(2 << 20, 'x'));
  EXPECT_EQ(store().FindVersion(a_, "id"), record_);
  EXPECT_EQ(store().FindCheckpoint(a_, "id"), "first");
}

TEST_F(Store, ListsInTheOrderOfStoring) {
  const std::string stem(200, 'x');
  store().AddVersion(a_, {.id = "c", .identity = stem + "1"});
  store().AddVersion(a_, {.id = "a", .identity = stem + "2"});
  store().AddVersion(a_, {.id = "b", .identity = stem + "1"});
  EXPECT_THAT(Ids(), ElementsAre("c", "a", "b"));
  EXPECT_THAT(Ids(stem + "1"), ElementsAre("c", "b"));
}

TEST_F(Store, OnlyTheLatestClaimRemoves) {
  store().AddVersion(a_, record_);
  store().AddCheckpoint(a_, "id", "bytes");
  const std::string deposed = store().ClaimPruning(a_);
  const std::string current = Connect(1).store().ClaimPruning(a_);
  EXPECT_FALSE(store().Remove(a_, deposed, {"id"}));
  EXPECT_EQ(store().FindVersion(a_, "id"), record_);
  EXPECT_TRUE(store().Remove(a_, current, {"id"}));
  EXPECT_EQ(store().FindVersion(a_, "id"), std::nullopt);
  EXPECT_EQ(store().FindCheckpoint(a_, "id"), std::nullopt);
}

TEST_F(Store, PruningKeepsAllFromTheOldestCursorOn) {
  const std::vector<std::string> chain = Chain(6);
  Chain(2, "of a consumer that was removed");
  EXPECT_EQ(Prune({chain[3], chain[5]}), 3 + 3);
  EXPECT_THAT(Ids(), ElementsAre(chain[3], chain[4], chain[5], chain[6]));
  for (size_t i = 3; i < chain.size(); ++i) {
    EXPECT_EQ(schemas_.Open(chain[i]).schema().Tables().size(), i);
  }
  EXPECT_EQ(Prune({chain[3]}), 0);
}

TEST_F(Store, PruningKeepsWhatWasInForceAtTheHorizon) {
  const std::vector<std::string> chain = Chain(4);
  std::vector<VersionRecord> records;
  records.reserve(chain.size());
  for (const std::string& id : chain) records.push_back(*store().FindVersion(a_, id));
  store().Remove(a_, store().ClaimPruning(a_), chain);
  for (size_t i = 0; i < records.size(); ++i) {
    records[i].stored_at = static_cast<int64_t>(100 * i);
    store().AddVersion(a_, records[i]);
  }
  EXPECT_EQ(Prune({chain[4]}, 250), 2);
  EXPECT_EQ(schemas_.Open(chain[2]).schema().Tables().size(), 2);
}

TEST_F(Store, NothingIsPrunedWhileACursorsVersionIsMissing) {
  const std::vector<std::string> chain = Chain(3);
  EXPECT_EQ(Prune({chain[3], "missing"}), 0);
  EXPECT_EQ(Ids(), chain);
}

}  // namespace
}  // namespace millrace::history
