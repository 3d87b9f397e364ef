#include "server/source/source_checks.h"

#include <gtest/gtest.h>

#include "tests/support/expect_error.h"

namespace millrace::source {
namespace {

using testing::Fails;

constexpr const char* kThisServer = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa";
constexpr const char* kOtherServer = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb";

GtidSet OwnGtids(const std::string& numbers) {
  return GtidSet::Parse(kThisServer + (":" + numbers));
}

// It has logged the transactions 1 to 50, and purged the first ten with its first two files.
ServerFacts MySqlFacts() {
  return {.version_text = "8.4.2",
          .version = 80402,
          .uuid = kThisServer,
          .server_id = 1,
          .log_bin = true,
          .binlog_format = "ROW",
          .row_image = "FULL",
          .gtid_mode = true,
          .executed = OwnGtids("1-50"),
          .purged = OwnGtids("1-10"),
          .files = {{"bin.000003", 1000}, {"bin.000004", 500}}};
}

// `state` has the last GTID of each domain and server.
ServerFacts MariaDbFacts(const std::string& state) {
  ServerFacts server = MySqlFacts();
  server.version = tsdb::kMariaDb + 101100;
  server.binlog_state = ParseMariaDbGtids(state);
  server.executed = server.purged = {};
  for (const Gtid& gtid : server.binlog_state) server.executed.Add(gtid);
  return server;
}

Position InFile(const std::string& file, uint64_t offset, std::optional<GtidSet> gtids = {}) {
  return {.gtids = std::move(gtids), .server_uuid = kThisServer, .file = file, .offset = offset};
}

auto Checking(const ServerFacts& server, const Cursor& cursor) {
  return [=] { CheckCursor(server, cursor); };
}

TEST(CheckCursor, AcceptsEveryGtidSetFromThePurgedOneToTheExecutedOne) {
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {{.gtids = OwnGtids("1-10")}}));
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {{.gtids = OwnGtids("1-50")}}));
}

TEST(CheckCursor, NamesThePurgedTransactionsThatAreStillNeeded) {
  EXPECT_THAT(Checking(MySqlFacts(), {{.gtids = OwnGtids("1-7")}}),
              Fails(Cause::kPurged, ":8-10, which are still needed"));
}

TEST(CheckCursor, SaysWhenAPreparedXaTransactionHeldTheCursorBack) {
  const Cursor held{.position = {.gtids = OwnGtids("1-9")},
                    .acknowledged = Position{.gtids = OwnGtids("1-30")}};
  EXPECT_THAT(Checking(MySqlFacts(), held), Fails(Cause::kPurged, "a prepared XA transaction"));
}

TEST(CheckCursor, RefusesASourceThatLacksAnythingReadAcknowledgedOrDelivered) {
  const Position had{.gtids = OwnGtids("1-20")};
  const Position beyond{.gtids = OwnGtids("1-52")};
  for (const Cursor& cursor : {Cursor{beyond}, Cursor{.position = had, .acknowledged = beyond},
                               Cursor{.position = had, .delivered = beyond.gtids}}) {
    EXPECT_THAT(Checking(MySqlFacts(), cursor),
                Fails(Cause::kMissingTransactions, ":51-52, which"));
  }
}

TEST(CheckCursor, OffersCursorAcceptOnlyForMySql) {
  EXPECT_THAT(Checking(MySqlFacts(), {{.gtids = OwnGtids("1-51")}}),
              Fails(Cause::kMissingTransactions, "or do without them by `millrace cursor accept`"));
  EXPECT_THAT(Checking(MariaDbFacts("0-1-50"), {{.gtids = GtidSet::Parse("0-1-51")}}),
              Fails(Cause::kMissingTransactions, "has them, or load the consumer's data again"));
}

TEST(CheckCursor, RefusesAMariaDbThatPassedTheNumberWithOtherWrites) {
  const Cursor cursor{{.gtids = GtidSet::Parse("0-2-42")}};
  EXPECT_THAT(Checking(MariaDbFacts("0-2-41,0-1-60"), cursor), Fails(Cause::kDiverged, "0-2-42"));
  EXPECT_NO_THROW(CheckCursor(MariaDbFacts("0-2-42,0-1-60"), cursor));
}

TEST(CheckCursor, NoticesAResetThoughTheGtidSetsAgreeAgain) {
  EXPECT_THAT(Checking(MySqlFacts(), {InFile("bin.000004", 501, OwnGtids("1-20"))}),
              Fails(Cause::kBinlogReset, "beyond the 500 bytes"));
  EXPECT_THAT(Checking(MySqlFacts(), {InFile("bin.000009", 4, OwnGtids("1-20"))}),
              Fails(Cause::kPurged, "bin.000009 was purged or reset"));
  EXPECT_THAT(
      Checking(MariaDbFacts("0-1-50"), {InFile("bin.000004", 501, GtidSet::Parse("0-1-20"))}),
      Fails(Cause::kBinlogReset, "beyond the 500 bytes"));
}

TEST(CheckCursor, NeedsNoFileThatWasPurgedOrRenamedAfterItWasRead) {
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {InFile("bin.000002", 900, OwnGtids("1-10"))}));
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {InFile("old.000009", 900, OwnGtids("1-10"))}));
  EXPECT_THAT(Checking(MySqlFacts(), {InFile("old.000009", 900, OwnGtids("1-11"))}),
              Fails(Cause::kPurged, "old.000009 was purged or reset"));
}

TEST(CheckCursor, IgnoresTheFileOfAnotherServerOnlyIfThereAreGtids) {
  Position elsewhere = InFile("bin.000009", 900, OwnGtids("1-20"));
  elsewhere.server_uuid = kOtherServer;
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {elsewhere}));
  elsewhere.gtids.reset();
  EXPECT_THAT(Checking(MySqlFacts(), {elsewhere}),
              Fails(ErrorKind::kRefused, "belongs to the server"));
}

TEST(CheckCursor, WithoutGtidsNeedsTheFileAndTheOffset) {
  EXPECT_NO_THROW(CheckCursor(MySqlFacts(), {InFile("bin.000004", 500)}));
  EXPECT_THAT(Checking(MySqlFacts(), {InFile("bin.000002", 4)}),
              Fails(Cause::kPurged, "now has bin.000003 to bin.000004"));
  EXPECT_THAT(Checking(MySqlFacts(), {InFile("bin.000003", 4), "v", InFile("bin.000004", 501)}),
              Fails(Cause::kBinlogReset, "the offset 501"));
}

TEST(CheckCursor, RefusesABareGtidSetOnceGtidModeIsOff) {
  ServerFacts server = MySqlFacts();
  server.gtid_mode = false;
  EXPECT_THAT(Checking(server, {{.gtids = OwnGtids("1-20")}}),
              Fails(ErrorKind::kRefused, "gtid_mode is not ON"));
}

TEST(CheckNotReset, RefusesANewerFileOfTheSameName) {
  const Position position{.file = "bin.000001", .file_created = 100};
  EXPECT_NO_THROW(CheckNotReset(position, 100));
  EXPECT_THAT([&] { CheckNotReset(position, 101); },
              Fails(Cause::kBinlogReset, "bin.000001 is not the file"));
}

TEST(CheckSettings, RefusesEachServerWhoseBinlogCouldMissAChange) {
  const config::MysqlSettings settings{.allowed_row_images = {"FULL"}};
  const auto with = [&settings](auto member, auto value) {
    ServerFacts server = MySqlFacts();
    server.*member = value;
    return [server, settings] { CheckSettings(server, settings); };
  };
  const auto refused = [](const char* text) { return Fails(ErrorKind::kRefused, text); };
  EXPECT_NO_THROW(with(&ServerFacts::version, 50700U)());
  EXPECT_THAT(with(&ServerFacts::version, 50651U), refused("5.7 or later"));
  EXPECT_THAT(with(&ServerFacts::version, tsdb::kMariaDb + 100434), refused("10.5 or later"));
  EXPECT_THAT(with(&ServerFacts::log_bin, false), refused("writes no binlog"));
  EXPECT_THAT(with(&ServerFacts::binlog_format, "MIXED"), refused("binlog_format is MIXED"));
  EXPECT_THAT(with(&ServerFacts::row_image, "MINIMAL"), refused("allows only FULL"));
  EXPECT_THAT(with(&ServerFacts::drops_replicated_changes, true), refused("log_replica_updates"));
}

TEST(CheckSettings, AcceptsStatementsIfTheyAreWantedAsText) {
  ServerFacts server = MySqlFacts();
  server.binlog_format = "STATEMENT";
  EXPECT_NO_THROW(CheckSettings(server, {.statements_as_text = true}));
}

TEST(ComesBefore, OrdersFilesOfDifferentNamesAsTheServerListsThem) {
  const std::vector<BinlogFile> files = {{"zeta.000007"}, {"alpha.000001"}};
  EXPECT_TRUE(ComesBefore(files, InFile("zeta.000007", 900), InFile("alpha.000001", 4)));
  EXPECT_FALSE(ComesBefore(files, InFile("alpha.000001", 4), InFile("zeta.000007", 900)));
  EXPECT_TRUE(ComesBefore(files, InFile("unlisted.000009", 4), InFile("zeta.000007", 4)));
}

}  // namespace
}  // namespace millrace::source
