#include "coordinator/zk_cursor_store.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/contender.h"
#include "tests/support/expect_error.h"
#include "tests/support/golden.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

using testing::Fails;
using testing::FakeZkClient;
using TextsByPath = std::map<std::string, std::string>;

// The lasting nodes of a file that has one node a line.
TextsByPath ReadTree(const std::string& file) {
  TextsByPath paths;
  const std::string text = ReadFile(file);
  for (const std::string_view line : SplitList(text, '\n')) {
    const auto node = nlohmann::json::parse(line);
    if (node.value("ephemeral", false) || node.at("path") == "/") continue;
    paths[node.at("path")] = node.at("data").is_null() ? "" : node.at("data").get<std::string>();
  }
  return paths;
}

// Every later release has to read this tree. A new format gets a new folder.
TextsByPath Version1Tree() {
  return ReadTree(MILLRACE_TEST_DATA "/../unit/coordinator/version-1/zookeeper.jsonl");
}

DestinationRecord Version1TreeRecord() {
  DestinationRecord record = Version1Record();
  record.edits = 2;
  record.consumers[1001].edit = 1;
  record.previous[1001] = record.start->position;
  record.standby = {"replica", 3307};
  record.accepted = GtidSet::Parse("3e11fa47-71ca-11e1-9e33-c80aa9429562:4");
  record.settings = {{"canal.instance.gtidon", "true"}};
  return record;
}

class ZkCursorStoreTest : public ::testing::Test {
 protected:
  void Plant(const TextsByPath& paths) {
    for (const auto& [path, text] : paths) ensemble_.Put(path, text);
  }
  std::string TextOf(const std::string& path) const {
    const Znode* node = ensemble_.Find(path);
    return node != nullptr ? node->data : "(missing)";
  }
  DestinationRecord SaveTwoConsumers() {
    DestinationRecord record;
    record.consumers[1001].cursor = CursorAt(100);
    record.consumers[1002].cursor = CursorAt(200);
    EXPECT_TRUE(store_.Save(record));
    return record;
  }
  // The leader saves `record` just before the operator's next commit arrives.
  void SaveDuringEdit(const DestinationRecord& record) {
    shell_.in_transit = [this, record, saved = false](FakeZkClient::Leg,
                                                      const std::vector<Op>& ops) mutable {
      if (!ops.empty() && !std::exchange(saved, true)) {
        EXPECT_TRUE(store_.Save(record));
      }
      return true;
    };
  }
  void SetCursor(uint64_t offset) {
    editor_.Edit([offset](DestinationRecord& record) {
      record.consumers[1001] = {.cursor = CursorAt(offset), .edit = record.edits};
    });
  }

  testing::FakeEnsemble ensemble_;
  const ZkPaths paths_{"example"};
  testing::Contender leader_{ensemble_, "a:1"};
  ZkCursorStore store_{leader_.zk, "example", {"localhost", 21306}, leader_.Win()};
  FakeZkClient shell_{ensemble_};
  ZkCursorStore editor_{shell_, "example", {"localhost", 21306}};
};

TEST_F(ZkCursorStoreTest, ALargeSaveIsSplitAndYieldsToAnEditInBetween) {
  constexpr size_t kCursorBytes = 200'000;
  DestinationRecord record;
  const auto move_all_to = [&record](uint64_t offset) {
    for (int16_t id = 1001; id <= 1008; ++id) {
      record.consumers[id].cursor =
          Cursor{CursorAt(offset).position, std::string(kCursorBytes, 'v')};
    }
  };
  move_all_to(4);
  ASSERT_TRUE(store_.Save(record));

  std::vector<std::vector<Op>> writes;
  leader_.zk.on_commit = [&writes](const std::vector<Op>& ops) { writes.push_back(ops); };
  move_all_to(5);
  record.masks["a.b:new"] = {"a.b:old"};
  ASSERT_TRUE(store_.Save(record));
  EXPECT_EQ(editor_.Load(), record);
  EXPECT_EQ(writes.size(), 4);
  EXPECT_EQ(std::ranges::find(writes[0], paths_.state(), &Op::path)->kind, Op::Kind::kSet);

  leader_.zk.on_commit = [this](const std::vector<Op>&) {
    editor_.Edit([](DestinationRecord& stored) {
      stored.consumers[1008] = {.cursor = CursorAt(7), .edit = stored.edits};
    });
  };
  move_all_to(6);
  EXPECT_FALSE(store_.Save(record));
  EXPECT_EQ(editor_.Load()->consumers.at(1008).cursor, CursorAt(7));
}

TEST_F(ZkCursorStoreTest, AClientsOwnFolderIsNoConsumer) {
  ensemble_.Put(paths_.consumer(1001) + "/running", "{}");
  EXPECT_FALSE(store_.Load());
}

TEST_F(ZkCursorStoreTest, ReadsCanalsTreesAndWritesTheSameBytes) {
  const std::map<std::string, Position> positions = {
      {"zookeeper.gtid-on.jsonl",
       {GtidSet::Parse("868ce294-0510-11f2-a19f-02fc00000001:1-13"), "", "mysql-bin.000003", 1300,
        0, 1798718942, 1}},
      {"zookeeper.gtid-off.jsonl", {std::nullopt, "", "mysql-bin.000003", 2443, 0, 1798718952, 1}}};
  for (const auto& [file, position] : positions) {
    const TextsByPath canal = ReadTree(testing::GoldenFile(file));
    Plant(canal);
    DestinationRecord expected;
    expected.consumers[1001] = {R"(zkdemo\..*)", true, Cursor{position}};
    EXPECT_EQ(store_.Load(), expected) << file;

    ASSERT_TRUE(store_.Save({}));
    ASSERT_EQ(TextOf(paths_.cursor(1001)), "(missing)");
    ASSERT_TRUE(store_.Save(expected));
    for (const auto& [path, text] : canal) EXPECT_EQ(TextOf(path), text) << path;
  }
}

TEST_F(ZkCursorStoreTest, ReadsVersion1) {
  Plant(Version1Tree());
  EXPECT_EQ(store_.Load(), Version1TreeRecord());
}

TEST_F(ZkCursorStoreTest, WritesVersion1) {
  ASSERT_TRUE(store_.Save(Version1TreeRecord()));
  for (const auto& [path, text] : Version1Tree()) EXPECT_EQ(TextOf(path), text) << path;
}

TEST_F(ZkCursorStoreTest, RefusesALaterFormat) {
  for (const std::string& path : {paths_.state(), paths_.cursor(1001)}) {
    Plant(Version1Tree());
    auto json = nlohmann::json::parse(TextOf(path));
    (json.contains("millrace") ? json["millrace"] : json)["version"] = 2;
    ensemble_.Put(path, json.dump());
    EXPECT_THAT([&] { store_.Load(); }, FailsAsDamaged(ErrorKind::kRefused, path));
  }
}

TEST_F(ZkCursorStoreTest, ADamagedCursorBlocksUntilItIsSet) {
  SaveTwoConsumers();
  const std::string path = paths_.cursor(1001);
  for (const std::string damage : {"", "{", "[]", "{}", R"({"postion":{}})", "(missing)"}) {
    ensemble_.Put(path, damage);
    if (damage == "(missing)") ensemble_.Delete(path);
    editor_.Edit([](DestinationRecord& record) { record.consumers[1002].cursor = CursorAt(7); });
    EXPECT_EQ(TextOf(path), damage);
    EXPECT_THAT([&] { store_.Load()->RequireIntact(); }, FailsAsDamaged(ErrorKind::kCorrupt, path));
    SetCursor(50);
    EXPECT_EQ(store_.Load()->consumers.at(1001).cursor, CursorAt(50)) << damage;
  }
}

TEST_F(ZkCursorStoreTest, ADamagedStateIsNoFreshStartAndDeletingItKeepsTheCursors) {
  const DestinationRecord record = SaveTwoConsumers();
  for (const char* damage : {"", "{", "{}", R"({"version":1,"series":1,"timeZone":""})"}) {
    ensemble_.Put(paths_.state(), damage);
    EXPECT_THAT([&] { store_.Load(); }, FailsAsDamaged(ErrorKind::kCorrupt, paths_.state()))
        << damage;
  }
  ensemble_.Delete(paths_.state());
  EXPECT_EQ(store_.Load(), record);
}

TEST_F(ZkCursorStoreTest, AFlushWritesOnlyTheCursorsThatMoved) {
  DestinationRecord record = SaveTwoConsumers();
  const int64_t before = ensemble_.zxid();
  ASSERT_TRUE(store_.Save(record));
  EXPECT_EQ(ensemble_.zxid(), before);
  record.consumers[1001].cursor = CursorAt(101);
  ASSERT_TRUE(store_.Save(record));
  EXPECT_EQ(ensemble_.Find(paths_.cursor(1001))->version, 1);
  EXPECT_EQ(ensemble_.Find(paths_.cursor(1002))->version, 0);
  EXPECT_EQ(ensemble_.Find(paths_.state())->version, 0);
}

TEST_F(ZkCursorStoreTest, ALeaderThatDoesNotKnowOfItsSuccessorCannotSave) {
  DestinationRecord record = SaveTwoConsumers();
  ensemble_.Delete(paths_.running());
  ensemble_.Delete(paths_.leader());
  testing::Contender successor(ensemble_, "b:1");
  successor.Win();
  record.consumers[1001].cursor = CursorAt(101);
  EXPECT_THAT([&] { store_.Save(record); }, Fails(ErrorKind::kUnavailable, "term 1"));
  EXPECT_EQ(editor_.Load()->consumers.at(1001).cursor, CursorAt(100));
}

TEST_F(ZkCursorStoreTest, SaveYieldsToAnEditThatItsServerHasNotShownYet) {
  DestinationRecord record = SaveTwoConsumers();
  leader_.zk.SetLagging(true);
  SetCursor(50);
  record.consumers[1001].cursor = CursorAt(101);
  EXPECT_FALSE(store_.Save(record));
  record = store_.Load().value();
  EXPECT_EQ(record.consumers[1001].cursor, CursorAt(50));
  EXPECT_TRUE(store_.Save(record));
}

TEST_F(ZkCursorStoreTest, AnEditPinsItsOwnCursorAndLetsTheOthersMove) {
  DestinationRecord record = SaveTwoConsumers();
  record.consumers[1001].cursor = CursorAt(101);
  record.consumers[1002].cursor = CursorAt(201);
  SaveDuringEdit(record);
  SetCursor(100);
  record = store_.Load().value();
  EXPECT_EQ(record.consumers[1001].cursor, CursorAt(100));
  EXPECT_EQ(record.consumers[1002].cursor, CursorAt(201));
}

TEST_F(ZkCursorStoreTest, ARemovalAlsoTakesAFilterThatCameMeanwhile) {
  DestinationRecord record = SaveTwoConsumers();
  record.consumers[1002].filter = R"(shop\..*)";
  SaveDuringEdit(record);
  editor_.Edit([](DestinationRecord& stored) { stored.consumers.erase(1002); });
  EXPECT_FALSE(store_.Load()->consumers.contains(1002));
}

}  // namespace
}  // namespace millrace::coordinator
