#include "server/verify/report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace millrace::verify {
namespace {

using ::testing::ElementsAre;

TableReport OrdersReport() {
  return {.source = {"d", "orders"},
          .target = {"d", "orders"},
          .key_columns = {"shop", "id"},
          .rows = 2};
}

TEST(Report, ListsEachDifferenceAndMarksThoseThatMayBeLag) {
  TableReport table = OrdersReport();
  table.target.database = "copy";
  table.differences = {
      {.key = {"1", "7"}, .columns = {"a", "b"}, .lag_ruled_out = true},
      {.finding = Finding::kMissing, .counts = KeyReport::Counts{3, 1}, .is_history = true}};
  table.is_cut_short = true;
  const Report report{.tables = {table, OrdersReport()}, .lag_doubt = "too slow", .most_keys = 2};
  EXPECT_FALSE(report.passes());
  EXPECT_THAT(
      report.Lines(),
      ElementsAre("d.orders -> copy.orders: DIFFERS; 2 rows compared",
                  "  changed  shop=1, id=7 (in a, b)",
                  "  missing  a history row (3 on the source, 1 on the target) [may be lag]",
                  "  more rows differ; --max-keys is 2", "d.orders: no difference; 2 rows compared",
                  "Lag could not be ruled out by position: too slow.", "1 of 2 tables passed."));
}

TEST(Report, ATableThatCouldNotBeComparedDoesNotPass) {
  Report report{.tables = {OrdersReport()}};
  report.tables[0].problems = {"the target has no column c"};
  EXPECT_FALSE(report.passes());
  EXPECT_THAT(report.Lines(), ElementsAre("d.orders: NOT VERIFIED; 2 rows compared",
                                          "  the target has no column c", "0 of 1 table passed."));
}

TEST(Report, RowsThatKeepChangingAreMentionedButPass) {
  Report report{.tables = {OrdersReport()}};
  report.tables[0].changing = {
      {.finding = Finding::kChanging, .key = {"1", "7"}, .columns = {"a"}}};
  report.tables[0].changing_count = 30;
  EXPECT_TRUE(report.passes());
  EXPECT_THAT(report.Lines(), ElementsAre("d.orders: no difference; 2 rows compared",
                                          "  changing shop=1, id=7 (in a)",
                                          "30 rows kept changing, so some columns have no verdict.",
                                          "1 of 1 table passed."));
}

TEST(Report, JsonNamesKeyPartsAndSurvivesInvalidUtf8) {
  Report report{.tables = {OrdersReport()}};
  report.tables[0].differences = {{.finding = Finding::kExtra, .key = {"\xff", "7"}}};
  const auto json = nlohmann::json::parse(report.Json());
  EXPECT_EQ(json.at("passed"), false);
  EXPECT_EQ(json.at("tables").at(0).at("differences"), nlohmann::json::parse(R"([
      {"kind": "extra", "key": {"shop": "\ufffd", "id": "7"}, "columns": [], "lagRuledOut": false}])"));
}

}  // namespace
}  // namespace millrace::verify
