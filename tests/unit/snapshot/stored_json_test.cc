#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "proto/cursor_json.h"

namespace millrace {
namespace {

using nlohmann::json;

std::string BinaryKey() { return {"\x02\x00\xff", 3}; }

TEST(StoredLoad, ARequestKeepsItsForm) {
  const SnapshotRequest request{7,   "a.*", "id > 1", QualifiedName("d", "t"), {BinaryKey()},
                                100, 5,     true};
  const json stored = json::parse(R"({"number": 7, "tables": "a.*", "where": "id > 1",
      "repaired": ["d", "t"], "keys": ["0200ff"], "expectedRows": 100, "rate": 5, "paused": true})");
  EXPECT_EQ(ToJson(request), stored);
  EXPECT_EQ(SnapshotRequestFromJson(stored), request);
  EXPECT_EQ(SnapshotRequestFromJson(ToJson(SnapshotRequest())), SnapshotRequest());
}

TEST(StoredLoad, ProgressKeepsItsForm) {
  const SnapshotProgress progress{7,          true,   {"d", "u"},  {{"d", "t"}, {"d", "u"}},
                                  {"a", "b"}, "sign", BinaryKey(), 1,
                                  2,          3,      "why"};
  const json stored = json::parse(R"({"order": 7, "done": true, "passed": ["d", "u"],
      "taken": [["d", "t"], ["d", "u"]], "keyColumns": ["a", "b"], "keySignature": "sign",
      "lastKey": "0200ff", "rows": 1, "expectedRows": 2, "rowsPerSecond": 3, "problem": "why"})");
  EXPECT_EQ(ToJson(progress), stored);
  EXPECT_EQ(SnapshotProgressFromJson(stored), progress);
  EXPECT_EQ(SnapshotProgressFromJson(ToJson(SnapshotProgress())), SnapshotProgress());
}

TEST(StoredLoad, DamageIsNotTakenForProgress) {
  const json whole = ToJson(SnapshotProgress());
  for (const auto& field : whole.items()) {
    json damaged = whole;
    damaged.erase(field.key());
    EXPECT_THROW(SnapshotProgressFromJson(damaged), json::exception) << field.key();
  }
  json damaged = whole;
  damaged["lastKey"] = "0g";
  EXPECT_THROW(SnapshotProgressFromJson(damaged), Error);
}

TEST(StoredLoad, TimeLeftNeedsARateAndAnEstimate) {
  EXPECT_EQ(
      (SnapshotProgress{.rows = 5, .expected_rows = 26, .rows_per_second = 10}.seconds_left()), 3);
  EXPECT_FALSE((SnapshotProgress{.rows = 5, .expected_rows = 26}.seconds_left()));
  EXPECT_FALSE(
      (SnapshotProgress{.rows = 5, .expected_rows = 4, .rows_per_second = 1}.seconds_left()));
}

}  // namespace
}  // namespace millrace
