#include "server/snapshot/repair_keys.h"

#include <gmock/gmock.h>

#include "base/byte_reader.h"
#include "server/rows/named_key.h"
#include "tsdb/schema.h"

namespace millrace::snapshot {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Strings = std::vector<std::string>;

std::string Packed(const Strings& values) {
  std::string key;
  for (const std::string& value : values) AppendNullable(key, value);
  return key;
}

std::string Named(const std::vector<rows::KeyPart>& parts) { return rows::NamedKey(parts).value(); }

class RepairKeysTest : public ::testing::Test {
 protected:
  Strings Resolve(const std::string& columns, const std::vector<size_t>& key, const Strings& keys) {
    tsdb::Schema schema;
    for (const std::string& sql :
         Strings{"CREATE DATABASE d CHARSET utf8mb4", "CREATE TABLE t (" + columns + ")"})
      schema.Apply({.sql = sql, .database = "d", .server_version = 80402});
    const auto model = schema.Find({"d", "t"});
    rows::RowLayout layout(
        *model, {}, [](std::string_view name) { return name != "hidden"; }, false);
    if (mask_) layout.SetMask(0, *mask_);
    return KeysToRepair(keys, *model, key, layout, foreign_keys_);
  }

  std::optional<rows::Mask> mask_;
  std::vector<source::ForeignKey> foreign_keys_;
  const std::string seven_ = Named({{"id", "int", "", "7"}});
};

TEST_F(RepairKeysTest, NamedKeysTakeTheOrderOfTheIndexAndAreSorted) {
  const auto key = [](const char* a, const char* b) {
    return Named({{"A", "int", "", a}, {"b", "int", "", b}});
  };
  EXPECT_THAT(Resolve("a int, B int", {1, 0}, {key("1", "9"), key("2", "3"), key("1", "9")}),
              ElementsAre(Packed({"3", "2"}), Packed({"9", "1"})));
}

TEST_F(RepairKeysTest, PackedKeysStayAsTheyAre) {
  mask_.emplace();
  EXPECT_THAT(Resolve("id int", {0}, {Packed({"7"})}), ElementsAre(Packed({"7"})));
}

TEST_F(RepairKeysTest, ValuesTakeTheirSelectedForm) {
  EXPECT_THAT(Resolve("k float", {0}, {Named({{"k", "float", "", "0.1"}})}),
              ElementsAre(Packed({"0.10000000149011612"})));
  const std::string text = Named({{"k", "char(4)", "utf8mb4", "ä€"}});
  EXPECT_THAT(Resolve("k char(4) CHARSET latin1", {0}, {text}), ElementsAre(Packed({"\xe4\x80"})));
  EXPECT_THAT(Resolve("k char(4) CHARSET utf8mb3", {0}, {text}), ElementsAre(Packed({"ä€"})));
  EXPECT_THAT(Resolve("k char(4) CHARSET gbk", {0},
                      {Named({{"k", "char(4) character set gbk", "gbk", "\x95\x5c"}})}),
              ElementsAre(Packed({"\x95\x5c"})));
}

TEST_F(RepairKeysTest, AKeyThatHasChangedNeedsTheWholeTable) {
  EXPECT_THAT(Resolve("id int, b int", {0}, {seven_}), ElementsAre(Packed({"7"})));
  EXPECT_THAT(Resolve("id int, b int", {}, {seven_}), IsEmpty());
  EXPECT_THAT(Resolve("id int, b int", {1}, {seven_}), IsEmpty());
  EXPECT_THAT(Resolve("id int, b int", {0, 1}, {seven_}), IsEmpty());
  EXPECT_THAT(
      Resolve("id int", {0}, {seven_, Named({{"id", "int", "", "7"}, {"b", "int", "", "1"}})}),
      IsEmpty());
  EXPECT_THAT(Resolve("k enum('b','a')", {0}, {Named({{"k", "enum('a','b')", "", "1"}})}),
              IsEmpty());
  EXPECT_THAT(Resolve("k char(4)", {0}, {Named({{"k", "char(4)", "latin1", "\xe4"}})}), IsEmpty());
}

TEST_F(RepairKeysTest, SoDoesAKeyThatTheConsumerDoesNotGet) {
  EXPECT_THAT(Resolve("hidden int", {0}, {Named({{"hidden", "int", "", "7"}})}), IsEmpty());
  mask_ = {rows::Mask::Kind::kPrefix, 1};
  EXPECT_THAT(Resolve("id int", {0}, {seven_}), IsEmpty());
}

TEST_F(RepairKeysTest, SoDoesAKeyThatACascadeCanChange) {
  using enum source::ForeignKey::Action;
  foreign_keys_ = {{.child_columns = {"id"}, .on_delete = kCascade},
                   {.child_columns = {"b"}, .on_update = kCascade}};
  EXPECT_THAT(Resolve("ID int, b int", {0}, {seven_}), ElementsAre(Packed({"7"})));
  foreign_keys_[0].on_update = kCascade;
  EXPECT_THAT(Resolve("ID int, b int", {0}, {seven_}), IsEmpty());
}

}  // namespace
}  // namespace millrace::snapshot
