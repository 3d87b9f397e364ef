#include "coordinator/managed_store.h"

#include <fstream>

#include "coordinator/definition.h"
#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"
#include "tests/support/fake_zk_client.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {
namespace {

void AddRevision(ManagedStore& store, const std::string& name, const std::string& value) {
  store.Edit(name, [&value](std::optional<ManagedDefinition>& definition) {
    if (!definition) definition = ManagedDefinition{};
    definition->Add({.author = "a", .properties = {{"key", value}}});
  });
}

void ExpectToKeepDefinitions(ManagedStore& writer, ManagedStore& reader) {
  EXPECT_EQ(reader.List(), std::nullopt);
  AddRevision(writer, "a.b", "1");
  AddRevision(writer, "商店", "1");
  const ManagedStore::Versions before = reader.List().value();
  AddRevision(writer, "a.b", "2");
  EXPECT_NE(reader.List()->at("a.b"), before.at("a.b"));
  EXPECT_EQ(reader.List()->at("商店"), before.at("商店"));
  EXPECT_EQ(reader.Load("a.b")->current(),
            (Revision{.number = 2, .author = "a", .properties = {{"key", "2"}}}));
  for (const char* name : {"a.b", "商店"})
    writer.Edit(name, [](auto& definition) { definition.reset(); });
  EXPECT_EQ(reader.List(), ManagedStore::Versions());
  EXPECT_EQ(reader.Load("a.b"), std::nullopt);
}

TEST(ManagedStores, FilesKeepDefinitions) {
  const testing::TempFolder folder;
  FileManagedStore writer(folder.path() / "managed");
  FileManagedStore reader(folder.path() / "managed");
  ExpectToKeepDefinitions(writer, reader);
  std::ofstream(folder.path() / "managed" / "x.json") << "{";
  EXPECT_THAT([&] { reader.Load("x"); }, FailsAsDamaged(ErrorKind::kCorrupt, "x.json"));
}

TEST(ManagedStores, ZooKeeperKeepsDefinitionsAndLosesNoConcurrentEdit) {
  testing::FakeEnsemble ensemble;
  testing::FakeZkClient zk(ensemble);
  ZkManagedStore one(zk);
  ZkManagedStore other(zk);
  ExpectToKeepDefinitions(one, other);

  AddRevision(one, "d", "first");
  bool has_raced = false;
  one.Edit("d", [&](std::optional<ManagedDefinition>& definition) {
    if (!std::exchange(has_raced, true)) AddRevision(other, "d", "between");
    definition->Add({});
  });
  EXPECT_EQ(other.Load("d")->revisions.at(1).properties.at("key"), "between");
  EXPECT_EQ(other.Load("d")->current().number, 3);
}

TEST(ManagedDefinitions, TheOldestRevisionsMakeRoom) {
  ManagedDefinition definition;
  for (int i = 0; i < 103; ++i) definition.Add({});
  EXPECT_EQ(std::pair(definition.revisions.front().number, definition.current().number),
            std::pair(4U, 103U));
  for (int i = 0; i < 6; ++i) definition.Add({.properties = {{"key", std::string(120'000, 'x')}}});
  EXPECT_EQ(definition.revisions.size(), 4);
}

TEST(ManagedDefinitions, AMaskOfOneNodeHoldsWhicheverJoinsFirst) {
  const Definition masked = {{"millrace.instance.mask", "shop.t:a=null"}};
  for (const bool is_first : {true, false}) {
    DefinitionRecord record;
    record.Join({"a", "a:1", true}, is_first ? masked : Definition());
    record.Join({"b", "b:1", true}, is_first ? Definition() : masked);
    EXPECT_EQ(record.current, masked);
  }
}

TEST(StoredOutputs, BothStoresKeepThem) {
  const testing::TempFolder folder;
  testing::FakeEnsemble ensemble;
  testing::FakeZkClient zk(ensemble);
  MetaFile file(folder.path(), "d", {});
  ZkCursorStore nodes(zk, "d", {});
  const StoredRow row{
      {"a1", "b2"}, true, {"shop", "t"}, std::string("\0\xff", 2), "b.1:4", "large", 5, 6, true};
  const OutputRecord output{"kafka",
                            -7,
                            true,
                            true,
                            row,
                            {row},
                            {{.number = 6, .repaired = row.table, .keys = {"k"}}},
                            CopyScope{{"a.*", "b.*", "c.*"}, "a=b"}};
  for (CursorStore* store : std::initializer_list<CursorStore*>{&file, &nodes}) {
    store->Edit([&](DestinationRecord& record) {
      record.outputs["bi"] = output;
      record.paused = true;
      record.revision = 9;
    });
    const DestinationRecord read = store->Load().value();
    EXPECT_EQ(std::tuple(read.outputs.at("bi"), read.paused, read.revision),
              std::tuple(output, true, 9U));
  }
}

TEST(StoredOutputs, ARowLeavesTheListOnlyIfItsRetryWasTaken) {
  OutputRecord output{.set_aside = {{.marks = {"taken"}, .has_keys = true, .retry = 5},
                                    {.marks = {"again"}, .has_keys = true, .retry = 5},
                                    {.marks = {"cancelled"}, .has_keys = true, .retry = 6}},
                      .retries = {{.number = 5}, {.number = 6}}};
  std::optional<SnapshotRequest> request = SnapshotRequest{.number = 2};
  output.AdvanceRetries(request, std::nullopt);
  EXPECT_EQ(request->number, 2);
  request.reset();
  output.AdvanceRetries(request, SnapshotProgress{.order = 2, .done = true});
  EXPECT_EQ(request.value().number, 5);
  EXPECT_EQ(output.Match({.marks = {"again"}}), OutputRecord::Offer::kListed);
  request.reset();
  output.AdvanceRetries(request, SnapshotProgress{.order = 5, .done = true});
  EXPECT_EQ(request.value().number, 6);
  request.reset();
  output.AdvanceRetries(request, SnapshotProgress{.order = 6});
  EXPECT_EQ(output.set_aside, (std::vector<StoredRow>{{.marks = {"again"}, .has_keys = true},
                                                      {.marks = {"cancelled"}, .has_keys = true}}));
}

}  // namespace
}  // namespace millrace::coordinator
