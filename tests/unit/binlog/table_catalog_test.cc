#include "server/binlog/table_difference.h"
#include "tests/unit/binlog/recorder.h"

namespace millrace::binlog {
namespace {

using testing::BinlogBuilder;
using testing::Decoding;

class PreparationCounter : public Recorder {
 public:
  std::shared_ptr<const PreparedTable> Prepare(rows::RowLayout layout) override {
    ++prepared;
    return Recorder::Prepare(std::move(layout));
  }

  int prepared = 0;
};

TEST(TableCatalog, PreparesEachOfManyTablesOnce) {
  constexpr int kTables = 17'000;
  tsdb::Schema schema;
  schema.Apply({.sql = "CREATE TABLE d.t (id INT PRIMARY KEY, v LONGTEXT) CHARSET utf8mb4"});
  const tsdb::Table table = *schema.Find({"d", "t"});
  for (int number = 0; number < kTables; ++number) {
    schema.Put({"d", std::to_string(number)}, table);
  }
  BinlogBuilder binlog;
  for (int turn = 0; turn < 2 * kTables; ++turn) {
    binlog.Begin().Insert(1, "", std::to_string(turn % kTables)).Commit();
    if (turn == kTables) binlog.Ddl("DROP TABLE t");
  }
  Decoding decoding({}, schema);
  PreparationCounter sink;
  decoding.Run(binlog.events(), sink);
  EXPECT_EQ(sink.prepared, kTables);
}

TEST(TableCatalog, ForgetsTablesThatWereDropped) {
  class Watcher : public Recorder {
   public:
    std::shared_ptr<const PreparedTable> Prepare(rows::RowLayout layout) override {
      auto table = Recorder::Prepare(std::move(layout));
      if (ids.empty()) first = table;
      return table;
    }
    std::weak_ptr<const PreparedTable> first;
  } sink;
  BinlogBuilder binlog;
  for (int number = 0; number < 600; ++number) {
    const std::string name = "t" + std::to_string(number);
    binlog.Create(name).Begin().Insert(1, "", name).Commit().Ddl("DROP TABLE " + name);
  }
  Decoding decoding;
  decoding.Run(binlog.events(), sink);
  EXPECT_EQ(sink.ids.size(), 600);
  EXPECT_TRUE(sink.first.expired());
}

TEST(TableCatalog, TrustsATableIdAcrossARotationButNotAcrossARestart) {
  const std::string next = "mysql-bin.000003";
  for (const bool rotates : {true, false}) {
    BinlogBuilder first(false);
    first.Create().Transaction(1).Transaction(2);
    if (rotates) first.Add(EventType::kRotate, testing::Little(kFirstEventOffset, 8) + next);
    Decoding decoding;
    Recorder sink;
    decoding.Run(first.events(), sink);
    decoding.decoder().Feed(RotateTo(next, kFirstEventOffset));
    BinlogBuilder second(false);
    for (const std::string& event : second.Transaction(3).events()) decoding.decoder().Feed(event);
    EXPECT_EQ(decoding.comparisons, rotates ? 1 : 2);
  }
}

tsdb::Table Table(const std::string& columns) {
  tsdb::Schema schema;
  schema.Apply({.sql = "CREATE TABLE d.t (" + columns + ") CHARSET utf8mb4"});
  return *schema.Find({"d", "t"});
}

TEST(TableDifference, IsWhatWouldChangeAValuesNameOrMeaning) {
  const auto differ = [](const std::string& model, const std::string& live) {
    return FindDifference(Table(model), Table(live)).has_value();
  };
  EXPECT_TRUE(differ("a INT, b INT", "b INT, a INT"));
  EXPECT_TRUE(differ("a INT", "a INT UNSIGNED"));
  EXPECT_TRUE(differ("a TEXT CHARSET gbk", "a TEXT CHARSET latin1"));
  EXPECT_TRUE(differ("a SET('x','y')", "a SET('w','x','y')"));
  EXPECT_TRUE(differ("a ENUM('','y')", "a ENUM('y')"));
  EXPECT_FALSE(differ("a INTEGER", "a int(11) NOT NULL"));
  EXPECT_FALSE(differ("a ENUM('x ','😀','?')", "a ENUM('x','?','?','z')"));
}

TEST(TableDifference, NamesStayInOrderIfColumnsOnlyComeOrOnlyGo) {
  const tsdb::Table before = Table("a INT, b INT");
  EXPECT_TRUE(KeepsNamesInOrder(before, Table("c INT, a BIGINT, b INT")));
  EXPECT_TRUE(KeepsNamesInOrder(before, Table("b INT")));
  EXPECT_FALSE(KeepsNamesInOrder(before, Table("b INT, a INT, c INT")));
  EXPECT_FALSE(KeepsNamesInOrder(before, Table("a INT, c INT")));
}

}  // namespace
}  // namespace millrace::binlog
