#include "server/mysql/server_error.h"

#include <gmock/gmock.h>

#include "server/mysql/row_session.h"

namespace millrace::mysql {
namespace {

TEST(ServerError, ARefusedAccountNeedsAnOperator) {
  for (const int code : {1045, 1130, 1227, 1524, 1862, 3118}) {
    EXPECT_EQ(ServerError(code, "no").cause(), Cause::kAccess) << code;
    EXPECT_EQ(ServerError(code, "no").kind(), ErrorKind::kRefused) << code;
  }
}

TEST(ServerError, AServerThatIsFullOrGoneIsUnreachableAndMayComeBack) {
  for (const int code : {1040, 1053, 2003, 2006, 2013}) {
    EXPECT_EQ(ServerError(code, "no").cause(), Cause::kSourceUnreachable) << code;
    EXPECT_EQ(ServerError(code, "no").kind(), ErrorKind::kUnavailable) << code;
  }
}

TEST(ServerError, AWrongStatementBlamesNeitherTheAccountNorTheConnection) {
  const ServerError error(1064, "syntax");
  EXPECT_EQ(error.cause(), Cause::kOther);
  EXPECT_FALSE(error.transient());
}

TEST(ServerError, TheReasonLeavesOutTheAdvice) {
  const ServerError error(1227, "denied");
  EXPECT_THAT(error.what(), ::testing::StartsWith("MySQL error 1227: denied; run GRANT"));
  EXPECT_EQ(error.reason(), "MySQL error 1227: denied");
}

TEST(ServerError, TextThatMayQuoteARowIsLeftOut) {
  EXPECT_THAT(WithoutValues({1292, "Incorrect value 'secret'"}),
              ::testing::Not(::testing::HasSubstr("secret")));
  EXPECT_EQ(WithoutValues({1146, "no table t"}), "MySQL error 1146: no table t");
}

}  // namespace
}  // namespace millrace::mysql
