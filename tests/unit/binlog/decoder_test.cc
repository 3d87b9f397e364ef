#include <map>
#include <random>

#include "tests/support/expect_error.h"
#include "tests/support/golden.h"
#include "tests/support/temp_folder.h"
#include "tests/unit/binlog/recorder.h"

namespace millrace::binlog {
namespace {

using testing::BinlogBuilder;
using testing::Decoding;
using testing::Events;
using testing::Fails;
using testing::kBinlogName;
using testing::Little;
using Type = EventType;

constexpr uint64_t k4GiB = uint64_t{1} << 32;
const ReadMode kByGtid{.by_gtid = true};
const ReadMode kByFile{.has_gtids = false};

GtidSet Gtids(const std::string& numbers) {
  return GtidSet::Parse(BinlogBuilder::kUuid + (":" + numbers));
}

// What a source with the one file `events` sends for a dump from a position.
Events Dump(const Events& events, const Position& from, const ReadMode& mode) {
  const uint64_t start = mode.by_gtid ? kFirstEventOffset : from.offset;
  Events dump = {RotateTo(kBinlogName, start), events.front()};
  if (start > kFirstEventOffset) {
    dump.back() = testing::Restamped(dump.back().replace(13, 4, Little(0, 4)));
  }
  bool left_out = false;
  for (size_t i = 1; i < events.size(); ++i) {
    const EventHeader header = ParseHeader(events[i]);
    if (header.type == Type::kRotate) left_out = false;
    if (mode.by_gtid && (header.type == Type::kGtid || header.type == Type::kTaggedGtid)) {
      GtidEvent gtid;
      gtid.Parse({.type = header.type, .body = std::string_view(events[i]).substr(kHeaderSize)});
      left_out = from.gtids->Contains(gtid.gtid());
    }
    if (!left_out && header.end_offset > start) dump.push_back(events[i]);
  }
  return dump;
}

Recorder Feed(Decoding& decoding, const Cursor& from, const ReadMode& mode, const Events& dump) {
  Recorder recorder;
  Decoder& decoder = decoding.Start(recorder, from, mode);
  for (const std::string& event : dump) decoder.Feed(event);
  return recorder;
}

Recorder Resume(Decoding& decoding, const Cursor& from, const ReadMode& mode,
                const Events& events) {
  return Feed(decoding, from, mode, Dump(events, from.position, mode));
}

Cursor Top(const Decoding& decoding, const ReadMode& mode, const Events& events) {
  Cursor top = decoding.top();
  if (mode.by_gtid) top.position.gtids = GtidSet::Decode(events[1].substr(kHeaderSize));
  return top;
}

Events Recording() {
  return testing::ReadEvents(MILLRACE_TEST_DATA "/../unit/binlog/recorded/8.4.binlog");
}

Recorder RecordWithStatements(const Events& events) {
  Decoding decoding;
  decoding.options.statements_as_text = true;
  return Feed(decoding, decoding.top(), {}, events);
}

TEST(Decoder, GivesATransactionOnlyOnceItCommits) {
  BinlogBuilder log;
  log.Create().Begin().Insert(1).Query("ROLLBACK").Begin().Insert(2, "a").Query("COMMIT");
  const uint64_t boundary = log.offset();
  Decoding decoding;
  const Recorder recorder = Feed(decoding, decoding.top(), {}, log.Begin().Insert(3).events());
  EXPECT_EQ(Strings(recorder.changes.begin() + 1, recorder.changes.end()),
            (Strings{"BEGIN", "INSERT t id=2 v=a", "END"}));
  EXPECT_TRUE(decoding.decoder().in_transaction());
  EXPECT_EQ(recorder.cursor().position, (Position{.gtids = Gtids("1-3"),
                                                  .file = kBinlogName,
                                                  .offset = boundary,
                                                  .file_created = BinlogBuilder::kTime,
                                                  .timestamp = BinlogBuilder::kTime,
                                                  .server_id = 1}));
}

TEST(Decoder, TheCursorKeepsGapsBetweenGtids) {
  BinlogBuilder log;
  log.Create();
  for (const uint64_t number : {2, 5, 6, 3, 9}) log.Gtid(number).Query("BEGIN").Insert(1).Commit();
  EXPECT_EQ(Record(log.events()).cursor().position.gtids, Gtids("1-3:5-6:9"));
}

TEST(Decoder, AStatementThatEndsLikeAMarkerIsStillDdl) {
  BinlogBuilder log;
  log.Create().Ddl("ALTER TABLE t RENAME COLUMN v TO date_begin").Transaction(1);
  EXPECT_EQ(Record(log.events()).changes.at(3), "INSERT t id=1 date_begin=");
}

TEST(Decoder, FollowsRotationsAndIgnoresHeartbeats) {
  BinlogBuilder first;
  Events dump = first.Create().Add(Type::kRotate, Little(4, 8) + "mysql-bin.000003").events();
  dump.push_back(RotateTo("mysql-bin.000003", 4));
  BinlogBuilder second;
  second.Gtid(2).Query("BEGIN").Insert(1).Commit();
  for (const std::string& event : second.events()) {
    dump.push_back(event);
    dump.push_back(testing::WholeEvent({.type = Type::kHeartbeat, .end_offset = 99'999}, "x"));
  }
  const Recorder recorder = Record(dump);
  EXPECT_EQ(recorder.ids, Strings{"1"});
  EXPECT_EQ(recorder.cursor().position.file, "mysql-bin.000003");
  EXPECT_EQ(recorder.cursor().position.offset, second.offset());
  EXPECT_EQ(recorder.cursor().position.gtids, Gtids("1-2"));
}

TEST(Decoder, ALaterFileOfTheSameNameIsRefused) {
  Decoding decoding;
  Cursor from = decoding.top();
  from.position.file_created = BinlogBuilder::kTime - 1;
  EXPECT_THAT([&] { Resume(decoding, from, kByFile, BinlogBuilder().events()); },
              FailsAs({ErrorKind::kRefused, Cause::kBinlogReset}, "the binlog was reset"));
}

TEST(Decoder, TheCursorMovesOverFilteredTablesWhichNeedNoDefinition) {
  BinlogBuilder log;
  log.Create().Begin().Insert(1).Insert(2, "", "unseen").Commit();
  log.Begin().Insert(3, "", "unseen").Commit().Ddl("UPDATE unseen SET v = 1");
  const Recorder recorder = Record(log.events(), {.tables = R"(d\.t)"});
  EXPECT_EQ(recorder.ids, Strings{"1"});
  EXPECT_EQ(recorder.changes.size(), 4);
  EXPECT_EQ(recorder.cursor().position.offset, log.offset());
}

TEST(Decoder, FilteredDdlStillShapesItsTable) {
  BinlogBuilder log;
  log.Create("hidden").Ddl("ALTER TABLE hidden RENAME COLUMN v TO w");
  log.Ddl("RENAME TABLE hidden TO t").Transaction(1);
  EXPECT_EQ(Record(log.events(), {.black_tables = R"(d\.hidden)",
                                  .drop_query_ddl = true,
                                  .drop_transaction_markers = true})
                .changes,
            Strings{"INSERT t id=1 w="});
}

TEST(Decoder, AStatementsTextNeverPassesAColumnFilter) {
  BinlogBuilder log;
  log.Create().Begin().Add(Type::kRowsQuery, "\6secret").Insert(1, "secret").Commit();
  EXPECT_EQ(Record(log.events()).changes.at(2), "secret");
  EXPECT_EQ(Record(log.events(), {.black_columns = "d.t:v", .drop_query_ddl = true}).changes,
            (Strings{"BEGIN", "INSERT t id=1", "END"}));
}

TEST(Decoder, RowsAreDecodedWithTheDefinitionOfTheirTimeOrNotAtAll) {
  const auto refused = [](const BinlogBuilder& log, const std::string& message) {
    EXPECT_THAT([&] { Record(log.events()); },
                FailsAs({ErrorKind::kRefused, Cause::kUnknownTable}, message));
  };
  refused(BinlogBuilder().Transaction(1), "the definition of d.t at this point is not known");
  refused(BinlogBuilder().Create().Transaction(1).Ddl("ALTER TABLE t FROBNICATE v").Transaction(2),
          "the definition of d.t at this point is not known");
  refused(BinlogBuilder().Create().Transaction(1).Ddl("ALTER TABLE t ADD w INT").Transaction(2),
          "the binlog contradicts the definition of d.t");
}

TEST(Decoder, ATablesNameDoesNotChangeAnErrorsCause) {
  const Events statement = BinlogBuilder().Ddl("UPDATE diverged.purged SET v = 1").events();
  EXPECT_THAT([&] { Record(statement); }, Fails(Cause::kStatementFormat, "of diverged.purged"));
  const Events rows = BinlogBuilder().Begin().Insert(1, "", "diverged.purged").Commit().events();
  EXPECT_THAT([&] { Record(rows); }, Fails(Cause::kUnknownTable, "of d.diverged.purged"));
}

TEST(Decoder, ALookupThatFindsTheBinlogPurgedKeepsThatCause) {
  Decoding decoding;
  decoding.definition = [](const auto& /*table*/, const auto& /*position*/) -> tsdb::Statement {
    Fail({ErrorKind::kRefused, Cause::kPurged}, "the file is gone");
  };
  EXPECT_THAT([&] { Feed(decoding, decoding.top(), {}, BinlogBuilder().Transaction(1).events()); },
              Fails(Cause::kPurged, "and the file is gone"));
}

TEST(Decoder, ADefinitionFromTheSourceIsAskedForOnceAndKept) {
  BinlogBuilder log;
  log.Transaction(1).Transaction(2);
  Decoding decoding;
  int asked = 0;
  decoding.definition = [&](const tsdb::TableName& /*table*/, const Position& /*position*/) {
    ++asked;
    return tsdb::Statement{.sql = "CREATE TABLE t (a INT, b LONGTEXT) CHARSET utf8mb4",
                           .database = "d"};
  };
  const Cursor cursor = Feed(decoding, decoding.top(), kByFile, log.events()).cursor();
  EXPECT_EQ(Resume(decoding, cursor, kByFile, log.Transaction(3).events()).changes.at(1),
            "INSERT t a=3 b=");
  EXPECT_EQ(asked, 1);
}

TEST(Statements, AreRefusedUnlessTextIsWanted) {
  EXPECT_THAT([] { Record(Recording()); },
              FailsAs({ErrorKind::kRefused, Cause::kStatementFormat},
                      Place(2699) + "a change of d.m was logged as a statement"));
}

TEST(Statements, ComeWithTheirContext) {
  const Strings changes = RecordWithStatements(Recording()).changes;
  EXPECT_EQ(Strings(changes.end() - 11, changes.end() - 2),
            (Strings{"SET INSERT_ID = 1", "SET SESSION rand_seed1 = 11 , rand_seed2 = 12",
                     "SET @i := -5", "SET @u := 18446744073709551615", "SET @d := -1.50",
                     "SET @r := 5.0000000000000000e-01", "SET @n := NULL", "SET @b := X'00ff'",
                     "SET @`a b` := 'it''s é'"}));
}

TEST(TaggedGtids, AreReadAsMySqlWroteThem) {
  const std::string server = "0ae02d43-056f-11f2-a995-02fc00000001";
  const std::string other = "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeee01:_nightly_2";
  const Recorder recorder = RecordWithStatements(Recording());
  EXPECT_EQ(recorder.ids, (Strings{"1", "2", "3", "4", "6"}));
  ASSERT_EQ(recorder.gtids.size(), 8);
  EXPECT_EQ(recorder.gtids[3].gtid(), (Gtid{server + ":repair", 1}));
  EXPECT_EQ(recorder.gtids[4].gtid(), (Gtid{other, 9223372036854775806}));
  EXPECT_EQ(recorder.gtids[5].gtid(), (Gtid{other, 70000}));
  EXPECT_EQ(recorder.gtids[6].gtid(), (Gtid{server, 4}));
  EXPECT_EQ(recorder.gtids[3].sequence_number(), 4);
  EXPECT_EQ(recorder.gtids[3].last_committed(), 3);
  // This was the server's gtid_executed.
  EXPECT_EQ(recorder.cursor().position.gtids->ToString(),
            server + ":1-5:earlier:1:repair:1," + other + ":70000:9223372036854775806");
}

TEST(TaggedGtids, ASetIsEncodedAsMySqlDoes) {
  const std::string event = Recording()[1];
  const std::string body = event.substr(kHeaderSize, event.size() - kHeaderSize - 4);
  EXPECT_EQ(GtidSet::Parse("0ae02d43-056f-11f2-a995-02fc00000001:earlier:1").Encode(), body);
}

TEST(Offsets, GoOnBeyond4GiB) {
  BinlogBuilder log;
  const uint64_t start = k4GiB - 300;
  log.SkipTo(start).Create().Transaction(1).Transaction(2);
  Events dump = log.events();
  dump[1] = RotateTo(kBinlogName, start);
  const Recorder recorder = Record(dump, {}, kByFile);
  EXPECT_EQ(recorder.ids, (Strings{"1", "2"}));
  EXPECT_GT(recorder.places.back().offset, k4GiB);
  EXPECT_EQ(recorder.places.back().offset + recorder.places.back().length, log.offset());
  EXPECT_EQ(recorder.cursor().position.offset, log.offset());
}

TEST(Offsets, ADumpByGtidFindsThemBeyond4GiBFromItsCursor) {
  for (const uint64_t offset : {k4GiB - 100, k4GiB + 50, k4GiB + 5000, 3 * k4GiB + (k4GiB >> 1)}) {
    Decoding decoding;
    Cursor from = decoding.top();
    from.position.gtids = Gtids("7");
    from.position.offset = offset;
    BinlogBuilder log;
    Events dump = log.SkipTo(offset).Create().Transaction(1).events();
    dump.insert(dump.begin(), RotateTo(kBinlogName, kFirstEventOffset));
    EXPECT_EQ(Feed(decoding, from, kByGtid, dump).cursor().position.offset, log.offset());
  }
}

// The only way to a cursor beyond 4 GiB without GTIDs.
TEST(Offsets, ADumpFromTheTopPassesOverWhatLiesBeforeTheCursor) {
  BinlogBuilder log;
  Decoding decoding;
  const Cursor from =
      Feed(decoding, decoding.top(), kByFile, log.Create().Transaction(1).events()).cursor();
  const Recorder recorder = Resume(decoding, from, kByFile, log.Transaction(2).events());
  const Recorder from_top =
      Feed(decoding, from, kByFile, Dump(log.events(), decoding.top().position, kByFile));
  EXPECT_EQ(from_top.ids, Strings{"2"});
  EXPECT_EQ(from_top.details, recorder.details);
  for (const auto& reached : from_top.reached) {
    EXPECT_GE(reached.cursor.position.offset, from.position.offset);
  }
}

TEST(Savepoints, ARollbackDropsWhatFollowsTheLatestOfItsName) {
  BinlogBuilder log;
  log.Create().Begin().Insert(1).Query("SAVEPOINT `a``B`").Insert(2).Query("SAVEPOINT `c`");
  log.Insert(3).Query(R"(ROLLBACK TO "A`b")").Insert(4).Query("ROLLBACK TO `a``b`").Insert(5);
  log.Query("SAVEPOINT `a``b`").Insert(6).Query("ROLLBACK TO `a``b`").Insert(7).Commit();
  EXPECT_EQ(Record(log.events()).ids, (Strings{"1", "5", "7"}));
}

TEST(Savepoints, ATransactionThatIsUndoneWholeGivesNoMarkers) {
  BinlogBuilder log;
  log.Create().Begin().Query("SAVEPOINT s").Insert(1).Query("ROLLBACK TO `s`").Commit();
  const Recorder recorder = Record(log.events());
  EXPECT_EQ(recorder.changes.size(), 1);
  EXPECT_EQ(recorder.cursor().position.offset, log.offset());
}

TEST(Xa, RowsWaitForTheCommitAndHoldTheCursorBack) {
  BinlogBuilder log;
  const uint64_t before_a = log.Create().offset();
  const uint64_t before_b = log.XaPrepare("a", 1).offset();
  Recorder recorder = Record(log.XaPrepare("b", 2).Transaction(3).events());
  EXPECT_EQ(recorder.ids, Strings{"3"});
  EXPECT_EQ(recorder.cursor().position.offset, before_a);
  EXPECT_EQ(recorder.cursor().position.gtids, Gtids("1"));
  EXPECT_EQ(recorder.cursor().acknowledged.value().offset, log.offset());
  EXPECT_EQ(recorder.cursor().acknowledged.value().gtids, Gtids("1-4"));

  recorder = Record(log.XaCommit("a").events());
  EXPECT_EQ(recorder.ids, (Strings{"3", "1"}));
  EXPECT_EQ(recorder.gtids.back().gtid().number, 5);
  EXPECT_EQ(recorder.cursor().position.offset, before_b);

  recorder = Record(log.XaRollback("b").events());
  EXPECT_EQ(recorder.ids, (Strings{"3", "1"}));
  EXPECT_EQ(recorder.cursor().position.offset, log.offset());
  EXPECT_FALSE(recorder.cursor().acknowledged);
}

TEST(Xa, ACommitWhosePrepareLiesBeforeTheStartAsksTheSource) {
  BinlogBuilder log;
  Decoding decoding;
  Cursor from = Feed(decoding, decoding.top(), kByFile, log.Create().events()).cursor();
  const Position before = from.position;
  const Events prepare = Dump(log.XaPrepare("a", 1).events(), before, kByFile);
  from.position.offset = log.offset();
  log.XaRollback("unknown").XaCommit("a");
  EXPECT_THAT([&] { Resume(decoding, from, kByFile, log.events()); },
              Fails(ErrorKind::kRefused, "the PREPARE of a is gone"));

  decoding.prepare = [&](const std::string& /*id*/, const Position& /*at*/, GroupVisitor& visitor) {
    GroupReader reader(before, kByFile, visitor);
    for (const std::string& event : prepare) reader.Feed(event);
    return reader.group();
  };
  EXPECT_EQ(Resume(decoding, from, kByFile, log.events()).changes,
            (Strings{"BEGIN", "INSERT t id=1 v=", "END"}));
}

TEST(Xa, AReplayOnAServerWithAnotherOrderRepeatsAndSkipsNothing) {
  Decoding decoding;
  const Events first = BinlogBuilder().Create().XaPrepare("a", 1).Transaction(2).events();
  const Cursor from = Resume(decoding, Top(decoding, kByGtid, first), kByGtid, first).cursor();
  BinlogBuilder other;
  other.Create().Gtid(4).Query("BEGIN").Insert(3).Commit();
  other.Gtid(2).Query("XA START a").Insert(1).Add(Type::kXaPrepare, Little(0, 1)).Transaction(2);
  other.Gtid(5).Query("XA COMMIT a");
  const Recorder recorder = Resume(decoding, from, kByGtid, other.events());
  EXPECT_EQ(recorder.ids, (Strings{"3", "1"}));
  EXPECT_EQ(recorder.cursor().position.gtids, Gtids("1-5"));
  EXPECT_FALSE(recorder.cursor().acknowledged);
}

// Each restart is from a boundary that the run before it reached, also in the midst of a replay.
TEST(Property, RestartsAmongOpenXaTransactionsGiveEachCommittedRowOnce) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const ReadMode& mode = seed % 2 == 0 ? kByGtid : kByFile;
    BinlogBuilder log(mode.has_gtids);
    log.Create().Create("other");
    std::map<std::string, uint32_t> open;
    Strings committed;
    for (uint32_t id = 1; id <= 40; ++id) {
      const std::string name = std::to_string(random() % 6);
      if (name == "5") {
        log.Ddl(fmt::format("ALTER TABLE other ADD c{} INT", id));
      } else if (name >= "3") {
        log.Transaction(id);
        committed.push_back(std::to_string(id));
      } else if (open.try_emplace(name, id).second) {
        log.XaPrepare(name, id);
      } else if (const uint32_t held = open.extract(name).mapped(); random() % 3 == 0) {
        log.XaRollback(name);
      } else {
        log.XaCommit(name);
        committed.push_back(std::to_string(held));
      }
    }

    Decoding decoding;
    Cursor cursor = Top(decoding, mode, log.events());
    Strings received;
    for (int restarts = 12; restarts >= 0; --restarts) {
      const Recorder run = Resume(decoding, cursor, mode, log.events());
      const size_t last = run.reached.size() - 1;
      const auto& stop = run.reached[restarts == 0 ? last : std::min<size_t>(last, random() % 16)];
      std::copy_n(run.ids.begin(), stop.ids, std::back_inserter(received));
      cursor = stop.cursor;
    }
    EXPECT_EQ(received, committed);
    EXPECT_EQ(cursor.acknowledged.has_value(), !open.empty());
  }
}

TEST(Property, ResumingFromAnyBoundaryGivesExactlyTheRest) {
  std::map<std::string, Events> binlogs = {{"8.4", Recording()}};
  for (const std::string scenario : testing::kGoldenScenarios) {
    binlogs[scenario] = testing::ReadEvents(testing::GoldenFile(scenario + ".binlog"));
  }
  for (const auto& [name, events] : binlogs) {
    for (const ReadMode& mode : {kByGtid, kByFile}) {
      Decoding decoding;
      decoding.options.statements_as_text = true;
      const Recorder whole = Resume(decoding, Top(decoding, mode, events), mode, events);
      ASSERT_EQ(whole.reached.back().changes, whole.changes.size());
      ASSERT_EQ(whole.cursor().position.file, "mysql-bin.000003");
      for (const auto& [done, ids, cursor] : whole.reached) {
        if (&cursor == &whole.cursor()) break;
        SCOPED_TRACE(name + " from " + cursor.position.ToString());
        const Recorder rest = Resume(decoding, cursor, mode, events);
        ASSERT_EQ(rest.details, Strings(whole.details.begin() + static_cast<ptrdiff_t>(done),
                                        whole.details.end()));
        ASSERT_TRUE(rest.cursor() == whole.cursor());
      }
    }
  }
}

TEST(HeldTransaction, HoldsLargeTransactionsInAFileWithoutAName) {
  const std::string value(SpillOptions::kDefaultMemoryLimit / 3, 'x');
  BinlogBuilder log;
  log.Create().XaPrepare("a", 1, value + value).XaPrepare("b", 2, value + value).Begin();
  for (uint32_t id = 3; id <= 10; ++id) {
    log.Insert(id, value);
    if (id == 4) log.Query("SAVEPOINT s");
    if (id == 8) log.Query("ROLLBACK TO s");
  }
  const testing::TempFolder folder;
  Decoding decoding;
  decoding.options.spool_folder = folder.path();
  Recorder recorder;
  decoding.Run(log.Commit().XaCommit("a").events(), recorder);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  decoding.Run(log.XaCommit("b").events(), recorder = {});
  EXPECT_EQ(recorder.ids, (Strings{"3", "4", "9", "10", "1", "2"}));
  EXPECT_TRUE(recorder.changes.end()[-2] == "INSERT t id=2 v=" + value + value);

  decoding.options.spool_folder /= "missing";
  EXPECT_THAT([&] { decoding.Run(log.events(), recorder); },
              Fails(ErrorKind::kUnavailable, "cannot hold a large transaction in"));
}

}  // namespace
}  // namespace millrace::binlog
