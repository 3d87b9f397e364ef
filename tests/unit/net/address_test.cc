#include "net/address.h"

#include <gtest/gtest.h>

namespace millrace::net {
namespace {

TEST(Address, TheDefaultPortCountsOnlyWhereNoneIsGiven) {
  EXPECT_EQ(Address::Parse("db", 7).value().text(), "db:7");
  EXPECT_EQ(Address::Parse("db:8", 7).value().text(), "db:8");
  EXPECT_EQ(Address::Parse("[::1]", 7).value().text(), "[::1]:7");
  EXPECT_EQ(Address::Parse("[::1]:8", 7).value().host, "::1");
}

TEST(Address, AnEmptyHostOrABadPortGivesNothing) {
  for (const char* text : {"", ":8", "[]", "db:", "db:0", "db:65536", "db:x"})
    EXPECT_FALSE(Address::Parse(text, 7)) << text;
}

}  // namespace
}  // namespace millrace::net
