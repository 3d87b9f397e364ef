#include "server/admin/schemas.h"

#include "server/admin/schema_override.h"
#include "tests/unit/admin/fixture.h"

namespace millrace::admin {
namespace {

class Schemas : public AdminTest {
 protected:
  // Records a start at `offset`, then each statement 100 bytes further on. Returns the last cursor.
  Cursor Record(uint64_t offset, const std::vector<std::string>& statements) {
    const history::SchemaHistory schemas(settings_.history, settings_.name);
    const auto origin = [&offset] { return tsdb::Origin{std::to_string(offset), At(offset)}; };
    tsdb::Schema schema;
    schema.DefineDatabase("shop", "utf8mb4");
    tsdb::History history =
        tsdb::History::Begin(schemas.store(), schemas.destination(), schema, origin());
    for (const std::string& sql : statements) {
      offset += 100;
      history.Apply({.sql = sql, .database = "shop", .server_version = 80033}, origin());
    }
    return CursorAt(At(offset), history.version());
  }

  std::vector<std::string> Log(const std::optional<tsdb::TableName>& table) {
    AdminContext context = Open();
    std::vector<std::string> lines;
    VisitSchemaLog(context, table, [&](const SchemaLogEntry& entry) {
      lines.push_back(entry.change ? entry.change->statement.sql : "start");
    });
    return lines;
  }

  const std::string create_ = "CREATE TABLE orders (id INT)";
  const std::string alter_ = "ALTER TABLE orders ADD total INT";
  const tsdb::TableName orders_{"shop", "orders"};
};

TEST_F(Schemas, AQuotedTableNameMayHoldDots) {
  EXPECT_EQ(ParseTableName("shop.orders"), orders_);
  EXPECT_EQ(ParseTableName("`a.b`.`c.d`"), (tsdb::TableName{"a.b", "c.d"}));
  EXPECT_THAT([] { ParseTableName("orders"); }, Fails(ErrorKind::kInvalid, "schema.table"));
}

TEST_F(Schemas, ATableIsShownAsOfTheNewestCursor) {
  Subscribe(1, Record(0, {create_, alter_}));
  Subscribe(2, Record(0, {create_}));
  AdminContext context = Open();
  const TableAt found = FindTable(context, orders_, "");
  EXPECT_EQ(found.position, At(200));
  EXPECT_EQ(found.table.columns.size(), 2);
  EXPECT_THAT([&] { FindTable(context, {"shop", "users"}, ""); },
              Fails(ErrorKind::kRefused, "shop.users is not known at"));
}

TEST_F(Schemas, ADestinationThatHasNotStartedHasNoTableToShow) {
  AdminContext context = Open();
  EXPECT_THAT([&] { FindTable(context, orders_, ""); },
              Fails(ErrorKind::kRefused, "no schema history yet"));
}

TEST_F(Schemas, TheLogOfATableHasWhatConcernsItOrItsDatabase) {
  Record(0, {create_, "CREATE TABLE users (id INT)", alter_, "DROP DATABASE shop"});
  EXPECT_THAT(Log(orders_), ElementsAre("start", create_, alter_, "DROP DATABASE shop"));
  EXPECT_EQ(Log(std::nullopt).size(), 5);
}

TEST_F(Schemas, TheLogShowsDdlOnceThoughTwoConsumersHaveRecordedIt) {
  Record(0, {create_, alter_});
  Record(100, {alter_});
  EXPECT_THAT(Log(std::nullopt), ElementsAre("start", create_, alter_, "start"));
}

TEST_F(Schemas, AnExportToCanalNeedsASharedHistory) {
  AdminContext context = Open();
  EXPECT_THAT([&] { ExportSchemaToCanal(context); }, Fails(ErrorKind::kInvalid, "H2 files"));
}

TEST_F(Schemas, AnOverrideWhosePlaceIsUnclearCannotBeApplied) {
  Subscribe(1, Record(0, {create_}));
  AdminContext context = Open();
  EXPECT_THAT([&] { Apply(context, OverridePlan()); }, Fails(ErrorKind::kRefused, "not clear"));
  EXPECT_EQ(stored_, context.record());
}

}  // namespace
}  // namespace millrace::admin
