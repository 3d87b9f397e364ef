#include <gtest/gtest.h>

#include "server/monitor/observer.h"
#include "server/mysql/server_error.h"

namespace millrace::monitor {
namespace {

TEST(CauseOf, NamesEachCause) {
  for (const auto& [reason, cause] : std::to_array<std::pair<const char*, const char*>>({
           {"", ""},
           {"the source has diverged: it lacks the transaction u:7", "diverged"},
           {"a:1 and b:1 are both writable, and have diverged", "diverged"},
           {"the source lacks the transactions u:7, which were already read",
            "missing_transactions"},
           {"the binlog file b.000001 was purged or reset", "purged"},
           {"the source has purged the transactions u:7", "purged"},
           {"so the binlog was reset or cut short", "binlog_reset"},
           {"the schema history of destination d lacks version 1f", "history_stale"},
           {"give its definition with `millrace schema set`", "unknown_table"},
           {"the schema history h.db is damaged", "damaged"},
           {"cannot use the schema history in h:1: MySQL error 2003", "history_unreachable"},
           {"the source logged an incident", "incident"},
           {"ZooKeeper is out of reach", "zookeeper"},
           {"the server was silent for 5 ms", "source_unreachable"},
           {"something new", "other"},
       })) {
    EXPECT_EQ(CauseOf(reason), cause) << reason;
  }
}

TEST(CauseOf, NamesTheSourcesErrors) {
  for (const int code : {1045, 1130, 1227, 1524, 1862, 3118})
    EXPECT_EQ(CauseOf(mysql::ServerError(code, "no").what()), "access") << code;
  for (const int code : {1040, 1053, 2003, 2006, 2013})
    EXPECT_EQ(CauseOf(mysql::ServerError(code, "no").what()), "source_unreachable") << code;
}

TEST(CauseOf, IsNotMisledByNames) {
  EXPECT_EQ(CauseOf("a change of diverged.purged was logged as a statement"), "statement_format");
  EXPECT_EQ(CauseOf("cannot connect to incident-db:3306"), "source_unreachable");
}

TEST(CauseOf, ALostCursorIsNoOutage) {
  EXPECT_EQ(CauseOf("ZooKeeper has no cursor of it, yet its schema history shows that it has run"),
            "other");
}

}  // namespace
}  // namespace millrace::monitor
