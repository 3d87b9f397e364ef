#include "server/apply/ddl/data_loss.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace millrace::apply {
namespace {

// A type as information_schema gives it, and after a slash its character set.
TargetColumn ColumnOfType(const std::string& type, const std::string& name = "c") {
  const size_t slash = type.find('/');
  TargetColumn column;
  column.name = name;
  column.quoted = QuoteName(name);
  column.definition = type.substr(0, slash);
  column.charset = slash == std::string::npos ? "" : type.substr(slash + 1);
  return column;
}

std::string LossOfTypes(const std::string& from, const std::string& to) {
  return LossBetween({"d", "t"}, ColumnOfType(from), ColumnOfType(to)).value_or("");
}

using TypePairs = std::vector<std::pair<std::string, std::string>>;

TEST(DataLoss, WideningKeepsAllAndTheWayBackDoesNot) {
  for (const auto& [narrow, wide] :
       TypePairs{{"tinyint", "smallint"},
                 {"int unsigned", "bigint"},
                 {"int(10) unsigned zerofill", "bigint unsigned"},
                 {"int", "decimal(10,0)"},
                 {"bigint unsigned", "decimal(22,2)"},
                 {"decimal(9,0)", "int"},
                 {"decimal(8,2)", "decimal(10,3)"},
                 {"decimal(8,2) unsigned", "decimal(8,2)"},
                 {"mediumint", "float"},
                 {"int", "double"},
                 {"float", "double"},
                 {"float(5,2)", "float(7,3)"},
                 {"double(5,2)", "double"},
                 {"bit(3)", "bit(9)"},
                 {"bit(7)", "tinyint"},
                 {"year", "smallint"},
                 {"date", "datetime"},
                 {"datetime", "datetime(3)"},
                 {"timestamp(3)", "datetime(3)"},
                 {"timestamp", "timestamp(6)"},
                 {"time", "time(1)"},
                 {"int", "varchar(11)/latin1"},
                 {"decimal(2,2)", "varchar(5)/latin1"},
                 {"datetime(3)", "char(23)/ascii"},
                 {"char(5)/latin1", "char(6)/latin1"},
                 {"char(5)/latin1", "varchar(5)/latin1"},
                 {"varchar(30)/utf8mb4", "varchar(150)/utf8mb4"},
                 {"varchar(30)/latin1", "varchar(30)/utf8"},
                 {"varchar(30)/utf8mb3", "varchar(30)/utf8mb4"},
                 {"varchar(30)/ascii", "varchar(30)/gbk"},
                 {"varchar(63)/utf8mb4", "tinytext/utf8mb4"},
                 {"varchar(5)/utf8mb4", "varbinary(20)"},
                 {"tinytext/utf8mb4", "varchar(255)/utf8mb4"},
                 {"text/utf8mb3", "text/utf8mb4"},
                 {"text/latin1", "mediumtext/utf8mb4"},
                 {"longtext/latin1", "longtext/utf8mb4"},
                 {"text/utf8mb4", "blob"},
                 {"binary(4)", "varbinary(4)"},
                 {"blob", "longblob"},
                 {"enum('a','b\\\\''')/latin1", "enum('c','b\\\\''','a')/utf8mb4"},
                 {"set('a')/latin1", "set('a','b')/latin1"},
                 {"enum('a','éé')/utf8mb4", "varchar(2)/utf8mb4"},
                 {"set('a','bb')/latin1", "varchar(4)/latin1"},
                 {"json", "longtext/utf8mb4"},
                 {"point", "geometry"},
                 {"vector(3)", "vector(4)"},
                 {"inet4", "inet6"},
                 {"uuid", "char(36)/ascii"}}) {
    EXPECT_EQ(LossOfTypes(narrow, wide), "");
    EXPECT_THAT(LossOfTypes(wide, narrow), ::testing::HasSubstr("d.t.c")) << wide << " " << narrow;
  }
}

TEST(DataLoss, SomeTypesHoldNotAllOfEachOther) {
  for (const auto& [one, other] : TypePairs{{"int", "int unsigned"},
                                            {"tinyint", "bigint unsigned"},
                                            {"decimal(8,2)", "decimal(8,3)"},
                                            {"decimal(9,1)", "int"},
                                            {"decimal(8,2)", "double"},
                                            {"bigint", "double"},
                                            {"int", "float"},
                                            {"float", "double(9,2)"},
                                            {"int", "varchar(10)/latin1"},
                                            {"date", "timestamp"},
                                            {"time", "datetime"},
                                            {"timestamp(3)", "datetime"},
                                            {"varchar(5)/latin1", "char(9)/latin1"},
                                            {"varchar(5)/latin1", "varchar(5)/latin2"},
                                            {"varchar(5)/utf8mb4", "varchar(9)/utf8mb3"},
                                            {"varchar(5)/utf8mb4", "varbinary(19)"},
                                            {"varchar(64)/utf8mb4", "tinytext/utf8mb4"},
                                            {"text/latin1", "text/utf8mb4"},
                                            {"char(4)/latin1", "binary(9)"},
                                            {"enum('a','b')/latin1", "enum('a','B')/latin1"},
                                            {"set('a','bb')/latin1", "varchar(3)/latin1"},
                                            {"json", "text/utf8mb4"},
                                            {"point", "polygon"},
                                            {"int", "novel"}}) {
    EXPECT_NE(LossOfTypes(one, other), "") << one << " " << other;
    EXPECT_NE(LossOfTypes(other, one), "") << other << " " << one;
  }
}

TEST(DataLoss, AnotherSpellingIsNoChange) {
  EXPECT_EQ(LossOfTypes("int(11)", "int"), "");
  EXPECT_EQ(LossOfTypes("year(4)", "year"), "");
  EXPECT_EQ(LossOfTypes("geometrycollection", "geomcollection"), "");
  EXPECT_EQ(LossOfTypes("text/utf8", "text/utf8mb3"), "");
}

TEST(DataLoss, TablesAreComparedByTheNamesOfTheirColumns) {
  TargetTable from;
  from.name = {"d", "t"};
  from.columns = {ColumnOfType("int", "a"), ColumnOfType("varchar(9)/latin1", "b")};
  TargetTable to;
  to.columns = {ColumnOfType("text/latin1", "B"), ColumnOfType("json", "new"),
                ColumnOfType("int", "a")};
  EXPECT_EQ(LossBetween(from, to), std::nullopt);
  to.columns[2].generated = true;
  EXPECT_EQ(LossBetween(from, to),
            "it replaces the values of the column d.t.a with generated ones");
  to.columns = {ColumnOfType("int", "a"), ColumnOfType("varchar(9)/ascii", "b")};
  EXPECT_EQ(LossBetween(from, to),
            "it can lose values of the column d.t.b, which changes from varchar(9) in latin1 to "
            "varchar(9) in ascii");
  to.columns.pop_back();
  EXPECT_EQ(LossBetween(from, to), "it drops the column d.t.b");
}

}  // namespace
}  // namespace millrace::apply
