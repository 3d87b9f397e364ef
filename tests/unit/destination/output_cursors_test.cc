#include "server/destination/output_cursors.h"

#include "server/destination/definition.h"
#include "server/destination/takeover.h"
#include "tests/support/expect_error.h"

namespace millrace::destination {
namespace {

class OutputCursors : public ::testing::Test {
 protected:
  static config::OutputSettings Output(const std::string& name, int16_t id, bool is_chosen = false,
                                       const std::string& type = "kafka") {
    config::OutputSettings output = config::OutputSettings::OfType(name, type);
    output.client_id = id;
    output.has_chosen_id = is_chosen;
    return output;
  }
  static Cursor At(uint64_t offset) { return {{.file = "b.000001", .offset = offset}, "v"}; }
  static coordinator::StoredRow Row(std::vector<std::string> marks) {
    return {std::move(marks), true};
  }

  coordinator::DestinationRecord record_;
};

TEST_F(OutputCursors, AnOutputTakesAClientsCursorOnlyIfItIsTold) {
  record_.consumers[-5].cursor = At(7);
  EXPECT_THAT(ConflictOf(Output("bi", -5), record_),
              ::testing::HasSubstr("has the cursor of client -5"));
  EXPECT_EQ(ConflictOf(Output("bi", -5, true), record_), "");
  Place(Output("bi", -5, true), At(9), record_);
  EXPECT_EQ(record_.consumers.at(-5).cursor, At(7));
  EXPECT_FALSE(record_.outputs.at("bi").is_new);
}

TEST_F(OutputCursors, AnEditThatWouldLoseItsPositionIsAConflict) {
  Place(Output("bi", 1001, true), At(7), record_);
  EXPECT_THAT(ConflictOf(Output("bi", -5), record_), ::testing::HasSubstr("bi.clientId = 1001"));
  EXPECT_THAT(ConflictOf(Output("bi", 1002, true), record_),
              ::testing::HasSubstr("would skip changes"));
  EXPECT_THAT(ConflictOf(Output("bi", 1001, true, "mysql"), record_),
              ::testing::HasSubstr("as a kafka output"));
  EXPECT_EQ(ConflictOf(Output("bi", 1001, true, "pulsar"), record_), "");
}

TEST_F(OutputCursors, AnOutputThatTakesOverACursorDropsItsOwn) {
  record_.consumers[7].cursor = At(3);
  Place(Output("bi", -5), At(9), record_);
  Place(Output("bi", 7, true), std::nullopt, record_);
  EXPECT_FALSE(record_.consumers.contains(-5));
  EXPECT_EQ(record_.outputs.at("bi"), (coordinator::OutputRecord{.type = "kafka", .client_id = 7}));
}

TEST_F(OutputCursors, ARenamedOutputKeepsItsCursorAndItsRows) {
  Place(Output("old", -5), At(7), record_);
  record_.outputs.at("old").set_aside = {Row({"a"})};
  Place(Output("new", -5, true), At(9), record_);
  EXPECT_FALSE(record_.outputs.contains("old"));
  EXPECT_EQ(record_.outputs.at("new").set_aside.size(), 1);
  EXPECT_EQ(record_.consumers.at(-5).cursor, At(7));
}

TEST_F(OutputCursors, ANewMapIsComparedWithTheLastUnlessTheOutputIsRenamed) {
  config::OutputSettings output = Output("copy", -5, true, "mysql");
  Place(output, At(7), record_);
  const auto first = record_.outputs.at("copy").scope = ScopeOf(output, {});
  EXPECT_FALSE(MapChangeOf(output, record_));
  output.copy.value().mapping = "shop=other";
  Place(output, std::nullopt, record_);
  EXPECT_EQ(MapChangeOf(output, record_).value().earlier, first);
  output.name = "moved";
  Place(output, std::nullopt, record_);
  EXPECT_FALSE(MapChangeOf(output, record_));
}

TEST_F(OutputCursors, OnlyAWholeSnapshotThatHasNotBegunMakesUpForANewMap) {
  const config::OutputSettings output = Output("copy", -5, true, "mysql");
  Place(output, At(7), record_);
  record_.outputs.at("copy").scope = {.map = "shop=earlier"};
  coordinator::ConsumerRecord& consumer = record_.consumers.at(-5);
  const auto ordered_by = [&](const SnapshotRequest& request) {
    consumer.snapshot = request;
    return MapChangeOf(output, record_).value().ordered_tables;
  };
  consumer.cursor.value().snapshot.emplace().order = 3;
  EXPECT_EQ(ordered_by({.number = 4, .tables = "shop.t"}), "shop.t");
  EXPECT_FALSE(ordered_by({.number = 3, .tables = "shop.t"}));
  EXPECT_FALSE(ordered_by({.number = 4, .where = "id < 9"}));
  EXPECT_FALSE(ordered_by({.number = 4, .repaired = QualifiedName{"shop", "t"}}));
}

TEST_F(OutputCursors, TheModesCursorPassesToANewOutputOfItsKind) {
  config::DestinationSettings settings{.time_zone = "UTC", .mq = config::MqSettings{}};
  BeginRun(settings, record_);
  record_.consumers[1001].cursor = At(7);
  settings.mq.reset();
  settings.outputs = {{"bi", Output("bi", -5)}, {"copy", Output("copy", -6, false, "mysql")}};
  BeginRun(settings, record_);
  EXPECT_EQ(record_.consumers.at(-5).cursor, At(7));
  EXPECT_FALSE(record_.HasCursor(-6));
  settings.outputs["later"] = Output("later", -8);
  BeginRun(settings, record_);
  EXPECT_FALSE(record_.HasCursor(-8));
}

TEST_F(OutputCursors, NoRowIsSetAsideUnaskedOrBeyondTheLimit) {
  config::OutputSettings output = Output("bi", -5);
  Place(output, At(7), record_);
  coordinator::OutputRecord& stored = record_.outputs.at("bi");
  EXPECT_FALSE(OfferRow(output, Row({"7"}), record_));
  EXPECT_FALSE(OfferRow(output, Row({"6"}), record_, true));
  stored.set_aside.push_back(stored.blocking.value());
  EXPECT_TRUE(OfferRow(output, Row({"7"}), record_));
  EXPECT_TRUE(OfferRow(output, Row({"7", "8"}), record_));  // Its key changes.
  EXPECT_TRUE(OfferRow(output, Row({"8"}), record_));
  EXPECT_FALSE(OfferRow(output, Row({"9"}), record_));
  EXPECT_EQ(stored.set_aside.size(), 2);

  output.sets_rows_aside = true;
  for (int key = 100; key < 198; ++key)
    EXPECT_TRUE(OfferRow(output, Row({std::to_string(key)}), record_));
  EXPECT_FALSE(OfferRow(output, Row({"one too many"}), record_));
  EXPECT_EQ(stored.blocking->id(), "one too many");
}

TEST_F(OutputCursors, ANodeWithStaleFilesRunsTheClustersOutputsAsFarAsItCan) {
  config::DestinationSettings stale;
  stale.outputs = {{"bi", Output("bi", -5)}, {"gone", Output("gone", -7)}};
  stale.outputs["bi"].mq->keys.values["kafka.bootstrap.servers"].text = "own:1";
  config::DestinationSettings current;
  current.outputs = {{"bi", Output("bi", -5)}, {"copy", Output("copy", -6, false, "mysql")}};
  current.outputs["bi"].filter = "shop.t";
  current.outputs["bi"].mq->routing.topic.text = "new";

  const config::DestinationSettings run = WithDefinition(stale, DefinitionOf(current));
  EXPECT_EQ(DefinitionOf(run), DefinitionOf(current));
  EXPECT_TRUE(IsSameButForOutputs(run, stale));
  EXPECT_EQ(run.outputs.at("bi").mq->keys["kafka.bootstrap.servers"].text, "own:1");
  EXPECT_EQ(run.outputs.at("bi").obstacle, "");
  EXPECT_THAT(run.outputs.at("copy").obstacle, ::testing::HasSubstr("files lack it"));
}

}  // namespace
}  // namespace millrace::destination
