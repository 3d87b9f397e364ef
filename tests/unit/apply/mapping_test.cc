#include "server/apply/mapping.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace millrace::apply {
namespace {

TEST(Mapping, ATablesRuleWinsOverItsDatabases) {
  const Mapping mapping({"shop=copy", "shop.orders=other.sales"});
  EXPECT_EQ(mapping.Table({"shop", "orders"}), (tsdb::TableName{"other", "sales"}));
  EXPECT_EQ(mapping.Table({"shop", "items"}), (tsdb::TableName{"copy", "items"}));
  EXPECT_EQ(mapping.Table({"Shop", "orders"}), (tsdb::TableName{"Shop", "orders"}));
}

TEST(Mapping, RenamesAndDropsColumnsInAnyCase) {
  const Mapping mapping({"d.t.Note=remark", "d.t.secret="});
  EXPECT_EQ(mapping.Column({"d", "t"}, "NOTE"), "remark");
  EXPECT_EQ(mapping.Column({"d", "t"}, "secret"), "");
  EXPECT_EQ(mapping.Column({"d", "u"}, "secret"), "secret");
}

TEST(Mapping, BackQuotesHoldDotsAndEqualsSigns) {
  EXPECT_EQ(Mapping({"`a.b`.`c=``d`=e.f"}).Table({"a.b", "c=`d"}), (tsdb::TableName{"e", "f"}));
}

TEST(Mapping, TellsWhenTwoTablesGoToOne) {
  const Mapping mapping({"a=all", "b=all", "c=copy", "d.t=e.t", "d.u=e.t", "d.v=e.v"});
  EXPECT_TRUE(mapping.IsShared({"a", "t"}));
  EXPECT_TRUE(mapping.IsShared({"d", "u"}));
  EXPECT_TRUE(mapping.IsShared({"e", "v"}));
  EXPECT_FALSE(mapping.IsShared({"c", "t"}));
  EXPECT_FALSE(mapping.IsShared({"d", "v"}));
  EXPECT_FALSE(mapping.IsShared({"x", "t"}));
}

TEST(Mapping, RefusesWhatIsNoRule) {
  for (const char* rule :
       {"", "a", "a=", "=b", "a.b=c", "a=b.c", "a.b.c=d.e", "a.b.c.d=e", "a=`b"}) {
    EXPECT_THROW(Mapping({rule}), Error) << rule;
  }
  EXPECT_THROW(Mapping(std::vector<std::string>{"a=b", "a=c"}), Error);
}

}  // namespace
}  // namespace millrace::apply
