#include "server/history/mysql_database.h"

#include "tests/support/expect_error.h"
#include "tests/support/fake_mysql.h"

namespace millrace::history {
namespace {

using millrace::testing::Fails;

// Without TLS the connector meets the refusal, and otherwise our own client does.
TEST(MysqlDatabase, AStoreThatCannotBeReachedIsNotTakenForTheSource) {
  const mysql::LoopbackPort refusing;
  for (const config::TlsMode mode : {config::TlsMode::kDisabled, config::TlsMode::kPreferred}) {
    config::SharedHistorySettings settings{refusing.settings(), "tsdb"};
    settings.server.tls.mode = mode;
    const auto use = [&] { OpenMysqlDatabase(settings)->Use([](tsdb::SqlSession&) {}); };
    EXPECT_THAT(use, Fails(Cause::kHistoryUnreachable, settings.ToString()));
    EXPECT_THAT(use, Fails(ErrorKind::kUnavailable, "cannot use the schema history"));
  }
}

TEST(MysqlDatabase, AMissingDatabaseNeedsAnOperator) {
  mysql::FakeServer server;
  server.Answer("USE `tsdb`", {mysql::ErrorPacket(1049, "Unknown database")});
  const auto use = [&] {
    OpenMysqlDatabase({server.settings(), "tsdb"})->Use([](tsdb::SqlSession&) {});
  };
  EXPECT_THAT(use, Fails(Cause::kHistoryUnreachable, "Unknown database"));
  EXPECT_THAT(use, Fails(ErrorKind::kRefused, "that the database exists"));
}

}  // namespace
}  // namespace millrace::history
