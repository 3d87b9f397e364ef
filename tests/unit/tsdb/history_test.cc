#include "tsdb/history.h"

#include <sqlite3.h>

#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"
#include "tsdb/pruning.h"
#include "tsdb/sqlite_store.h"

namespace millrace::tsdb {
namespace {

using millrace::testing::Fails;
using millrace::testing::TempFolder;

auto FailsAs(ErrorKind kind, Cause cause, const std::string& part) {
  return ::testing::AllOf(Fails(kind, part), Fails(cause, part));
}

void Tamper(const std::filesystem::path& path, const char* sql) {
  sqlite3* connection = nullptr;
  sqlite3_open(path.c_str(), &connection);
  EXPECT_EQ(sqlite3_exec(connection, sql, nullptr, nullptr, nullptr), SQLITE_OK);
  sqlite3_close(connection);
}

TEST(SqliteStore, RefusesWhatIsNotItsOwn) {
  const TempFolder folder;
  const auto open = [&](const char* name) {
    return [&, name] { OpenSqliteStore(folder.path() / name); };
  };
  open("newer")();
  Tamper(folder.path() / "newer", "UPDATE millrace_history_meta SET format = 2");
  EXPECT_THAT(open("newer"), Fails(ErrorKind::kRefused, "format 2"));
  Tamper(folder.path() / "foreign", "CREATE TABLE t (a)");
  EXPECT_THAT(open("foreign"), Fails(ErrorKind::kRefused, "another program"));
  ReplaceFile(folder.path() / "text", std::string(200, 'x'));
  EXPECT_THAT(open("text"), FailsAs(ErrorKind::kCorrupt, Cause::kDamaged, "damaged"));
  EXPECT_THAT(open("text/below"),
              FailsAs(ErrorKind::kUnavailable, Cause::kHistoryUnreachable, "cannot create"));
  std::filesystem::create_directory(folder.path() / "folder");
  EXPECT_THAT(open("folder"),
              FailsAs(ErrorKind::kUnavailable, Cause::kHistoryUnreachable, "cannot use"));
  EXPECT_THAT([] { OpenSqliteStore(""); }, Fails(ErrorKind::kInvalid, "path"));
}

TEST(SqliteStore, InMemoryIsNotKept) {
  OpenSqliteStore(":memory:")->AddCheckpoint("a", "id", "bytes");
  EXPECT_EQ(OpenSqliteStore(":memory:")->FindCheckpoint("a", "id"), std::nullopt);
}

// Counts the use of a store, and fails its writes on demand.
class WatchedStore : public HistoryStore {
 public:
  void AddVersion(const std::string& destination, const VersionRecord& record) override {
    MaybeFail();
    store_->AddVersion(destination, record);
  }
  std::optional<VersionRecord> FindVersion(const std::string& destination,
                                           const std::string& id) override {
    ++versions_read;
    return store_->FindVersion(destination, id);
  }
  void AddCheckpoint(const std::string& destination, const std::string& id,
                     const std::string& bytes) override {
    MaybeFail();
    ++checkpoints;
    store_->AddCheckpoint(destination, id, bytes);
  }
  std::optional<std::string> FindCheckpoint(const std::string& destination,
                                            const std::string& id) override {
    return store_->FindCheckpoint(destination, id);
  }
  std::string Id() override { return store_->Id(); }
  void VisitVersions(const std::string& destination, const VersionSelection& selection,
                     const std::function<void(VersionRecord&)>& visit) override {
    store_->VisitVersions(destination, selection, [&](VersionRecord& record) {
      positions_listed += !record.position.empty();
      visit(record);
    });
  }
  std::optional<VersionRecord> LastVersion(const std::string& destination) override {
    return store_->LastVersion(destination);
  }
  std::vector<std::string> ListHistories(const std::string& name) override {
    return store_->ListHistories(name);
  }
  std::string ClaimPruning(const std::string& destination) override {
    return store_->ClaimPruning(destination);
  }
  void Forget(const std::string& destination) override {
    ADD_FAILURE() << "forgot " << destination;
  }
  bool Remove(const std::string& destination, const std::string& claim,
              const std::vector<std::string>& ids) override {
    return store_->Remove(destination, claim, ids);
  }

  bool down = false;
  int versions_read = 0;
  int positions_listed = 0;
  int checkpoints = 0;

 private:
  void MaybeFail() const {
    if (down) Fail(ErrorKind::kUnavailable, "the store is down");
  }

  std::unique_ptr<HistoryStore> store_ = OpenSqliteStore(":memory:");
};

Origin At(int step) {
  return {fmt::format("uuid:{}", step),
          {.file = "bin.000001", .offset = static_cast<uint64_t>(4 + step)}};
}

Statement Ddl(const std::string& sql) { return {.sql = sql, .database = "d"}; }

Statement Create(int table) { return Ddl(fmt::format("CREATE TABLE t{} (a INT)", table)); }

TEST(History, AVersionDependsOnParentChangeAndIdentityAlone) {
  WatchedStore store;
  const auto version = [&](const Origin& root, const Statement& statement, const Origin& origin) {
    History history = History::Begin(store, "a", Schema(), root);
    history.Apply(statement, origin);
    return history.version();
  };
  const std::string first = version(At(0), Create(1), At(1));
  EXPECT_EQ(version(At(0), Create(1), {At(1).identity, At(9).after}), first);
  EXPECT_NE(version(At(5), Create(1), At(1)), first);
  EXPECT_NE(version(At(0), Create(2), At(1)), first);
  EXPECT_NE(version(At(0), Create(1), At(2)), first);
  EXPECT_EQ(History::Open(store, "a", first).origin().after, At(1).after);
}

TEST(History, EveryVersionOpensAsItWasAndAFailureChangesNothing) {
  WatchedStore store;
  History history = History::Begin(store, "a", Schema(), At(0));
  std::map<std::string, std::string> schemas = {{history.version(), Schema().Serialize()}};
  std::mt19937 random(3);
  for (int step = 1; step <= 230; ++step) {
    const std::vector<std::string> texts = {
        "CREATE TABLE IF NOT EXISTS t (a REAL /*!80000 , b TEXT */)", "DROP TABLE t",
        fmt::format("ALTER TABLE t ADD c{} INT", step), "CREATE DATABASE d"};
    const Statement statement{.sql = texts[random() % texts.size()],
                              .database = "d",
                              .sql_mode = random() % 2,
                              .server_version = random() % 2 == 0 ? 50720U : 80033U,
                              .server_charset = "gbk",
                              .has_xid = random() % 2 == 0,
                              .thread_specific = random() % 9 == 0,
                              .failed = random() % 9 == 0};
    store.down = true;
    EXPECT_THAT([&] { history.Apply(statement, At(step)); },
                Fails(ErrorKind::kUnavailable, "down"));
    ASSERT_EQ(history.schema().Serialize(), schemas.at(history.version()));
    store.down = false;

    Schema expected = history.schema();
    if (step % 10 == 0) {
      history.DefineTable({"e", "u"}, statement, At(step));
      expected.DefineTable({"e", "u"}, statement);
    } else {
      history.Apply(statement, At(step));
      expected.Apply(statement);
    }
    schemas[history.version()] = expected.Serialize();
  }
  EXPECT_EQ(store.checkpoints, 2);
  for (const auto& [version, schema] : schemas) {
    EXPECT_EQ(History::Open(store, "a", version).schema().Serialize(), schema);
  }
}

TEST(History, CheckpointsBoundTheReplayAcrossRestarts) {
  WatchedStore store;
  History history = History::Begin(store, "a", Schema(), At(0));
  for (int step = 1; step <= 500; ++step) {
    history.Apply(Create(step), At(step));
    if (step % 30 != 0) continue;
    store.versions_read = 0;
    history = History::Open(store, "a", history.version());
    EXPECT_LE(store.versions_read, 101);
  }
}

TEST(History, NeitherAReaderNorPruningReadsThePositionsOfAllDdl) {
  WatchedStore store;
  History history = History::Begin(store, "a", Schema(), At(0));
  for (int step = 1; step <= 50; ++step) history.Apply(Create(step), At(step));
  history.Replace({"d", "t1"}, Create(1), At(50).after);
  EXPECT_EQ(history.Replacements().size(), 1);
  EXPECT_EQ(Prune(store, "a", store.ClaimPruning("a"), {history.version()}, INT64_MAX), 51);
  EXPECT_EQ(store.positions_listed, 2);
}

TEST(History, AnEmptyGtidSetLeadsOnlyToPositionsOfItsOwnServer) {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  const Position later{.gtids = GtidSet::Parse(uuid + ":1-5"), .server_uuid = "here"};
  EXPECT_TRUE(LeadsTo({.gtids = GtidSet(), .server_uuid = "here"}, later));
  EXPECT_FALSE(LeadsTo({.gtids = GtidSet(), .server_uuid = "elsewhere"}, later));
  EXPECT_TRUE(LeadsTo({.gtids = GtidSet::Parse(uuid + ":1"), .server_uuid = "elsewhere"}, later));
}

TEST(History, AFirstCheckpointKeepsItsIdWhereverItWasRead) {
  WatchedStore store;
  const Origin origin{At(0).identity, At(0).after, At(9).after};
  const std::string version = History::Begin(store, "a", Schema(), origin).version();
  EXPECT_EQ(History::Begin(store, "a", Schema(), At(0)).version(), version);
  EXPECT_EQ(History::Open(store, "a", version).origin().read_at, At(9).after);
}

TEST(History, ALargeSchemaIsCheckpointedLessOften) {
  Schema schema;
  for (int table = 0; table < 20'000; ++table) schema.Apply(Create(table));
  WatchedStore store;
  History history = History::Begin(store, "a", schema, At(0));
  for (int step = 1; step <= 300; ++step) history.Apply(Create(step), At(step));
  EXPECT_EQ(store.checkpoints, 0);
  EXPECT_EQ(History::Open(store, "a", history.version()).schema().Tables().size(), 20'000);
}

TEST(History, DamageAndGapsShowOnOpening) {
  const TempFolder folder;
  const auto original = folder.path() / "original";
  const auto store = OpenSqliteStore(original);
  History history = History::Begin(*store, "a", Schema(), At(0));
  for (int step = 1; step <= 103; ++step) history.Apply(Create(step), At(step));
  EXPECT_THAT([&] { History::Open(*store, "b", history.version()); },
              FailsAs(ErrorKind::kRefused, Cause::kHistoryStale, "lacks"));

  const auto open_after = [&](const char* sql) {
    return [&, sql] {
      const auto copy = folder.path() / "copy";
      std::filesystem::copy_file(original, copy, std::filesystem::copy_options::overwrite_existing);
      Tamper(copy, sql);
      History::Open(*OpenSqliteStore(copy), "a", history.version());
    };
  };
  EXPECT_THAT(
      open_after("DELETE FROM millrace_history_versions WHERE identity = CAST('uuid:102' AS BLOB)"),
      FailsAs(ErrorKind::kRefused, Cause::kHistoryStale, "lacks"));
  EXPECT_THAT(open_after("UPDATE millrace_history_parts SET bytes = replace(bytes, 't102', 't999') "
                         "WHERE kind = 0"),
              FailsAs(ErrorKind::kCorrupt, Cause::kDamaged, "record"));
  EXPECT_THAT(open_after("UPDATE millrace_history_parts SET bytes = 'x' WHERE kind = 1"),
              FailsAs(ErrorKind::kCorrupt, Cause::kDamaged, "checkpoint"));
  EXPECT_THAT(open_after("UPDATE millrace_history_versions SET position = '{'"),
              Fails(ErrorKind::kCorrupt, "position"));
  EXPECT_NO_THROW(open_after("DELETE FROM millrace_history_parts WHERE kind = 1")());
}

}  // namespace
}  // namespace millrace::tsdb
