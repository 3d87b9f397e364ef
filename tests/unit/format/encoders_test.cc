#include <gtest/gtest.h>

#include <cstdlib>
#include <new>

#include "server/format/entry_encoder.h"
#include "server/format/flat_encoder.h"
#include "server/format/text_encoder.h"
#include "tests/support/decoding.h"
#include "tests/support/golden.h"

namespace {

thread_local size_t allocations = 0;

}  // namespace

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(std::max<size_t>(size, 1));
}
void* operator new(size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void* operator new[](size_t size) { return operator new(size); }
void* operator new[](size_t size, const std::nothrow_t& tag) noexcept {
  return operator new(size, tag);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace millrace::format {
namespace {

using namespace std::string_literals;
using Strings = std::vector<std::string>;
using testing::BinlogBuilder;
using testing::Decoding;
using testing::Events;

Strings Lines(const Events& events, const rows::TimeZone& zone = {}) {
  Strings lines;
  TextEncoder encoder([&](std::string_view line) { lines.emplace_back(line); }, zone);
  Decoding().Run(events, encoder);
  return lines;
}

Strings GoldenText(const std::string& scenario) {
  return Lines(testing::ReadEvents(testing::GoldenFile(scenario + ".binlog")));
}

bool Has(const Strings& lines, const std::string& line) {
  return std::ranges::find(lines, line) != lines.end();
}

TEST(TextEncoder, HeadsEachTransactionWithItsLocalTimeEndAndGtid) {
  BinlogBuilder log;
  log.Create().Begin().Insert(1, "a", "t", 2).Commit();
  const Strings lines = Lines(log.events(), rows::TimeZone::Named("+08:00"));
  ASSERT_EQ(lines.size(), 5);
  EXPECT_EQ(lines[1], "  DDL d.t: CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT) CHARSET utf8mb4");
  EXPECT_EQ(lines[2], fmt::format("2023-11-15 06:13:20  mysql-bin.000002:{}  {}:2", log.offset(),
                                  BinlogBuilder::kUuid));
  EXPECT_EQ(lines[3], "  INSERT d.t id=1 v='a'");
  EXPECT_EQ(lines[4], "  INSERT d.t id=2 v='a'");
}

TEST(TextEncoder, NoValueCanDriveATerminalOrForgeALine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a\n  DELETE d.t id=1", R"('a\n  DELETE d.t id=1')"},
      {"\x1b[2J\r\t\x7f\0"s, R"('\x1b[2J\x0d\x09\x7f\x00')"},
      {"\u0080\u009b\u009f", R"('\x80\x9b\x9f')"},
      {R"(' x='\n)", R"('\' x=\'\\n')"},
      {"\u00a0é中😀\"", "'\u00a0é中😀\"'"},
      {"NULL", "'NULL'"},
      {"", "''"}};
  for (const auto& [value, shown] : cases) {
    EXPECT_EQ(Lines(BinlogBuilder().Create().Begin().Insert(1, value).Commit().events()).back(),
              "  INSERT d.t id=1 v=" + shown);
  }
}

TEST(TextEncoder, NamesAndStatementsAreEscapedToo) {
  BinlogBuilder log;
  log.Ddl("CREATE TABLE `a\nb` (`i\x1b` INT, v LONGTEXT) CHARSET utf8mb4");
  const Strings lines = Lines(log.Begin().Insert(1, "", "a\nb").Commit().events());
  EXPECT_EQ(lines[1],
            R"(  DDL d.a\nb: CREATE TABLE `a\nb` (`i\x1b` INT, v LONGTEXT) CHARSET utf8mb4)");
  EXPECT_EQ(lines[3], R"(  INSERT d.a\nb i\x1b=1 v='')");
}

TEST(TextEncoder, BytesAreShownInHex) {
  BinlogBuilder log;
  log.Ddl("CREATE TABLE t (id INT, v LONGBLOB)").Begin().Insert(1, "\0'\x7f\x80\xc2\xff"s).Commit();
  EXPECT_EQ(Lines(log.events()).back(), "  INSERT d.t id=1 v=x'00277f80c2ff'");
}

TEST(TextEncoder, AnUpdateShowsItsKeyAndWhatChanged) {
  const Strings lines = GoldenText("dml");
  for (const char* line : {
           "  UPDATE g_dml.orders id=1 | note: 'first' -> NULL",
           "  UPDATE g_dml.items order_id=4 line=1 | order_id: 4 -> 100 | line: 1 -> 9",
           "  UPDATE g_dml.nopk a=1 b='x' | b: 'x' -> 'y'",
           "  UPDATE g_dml.orders id=300 | amount: 3.00",  // A minimal image.
           "  DELETE g_dml.nopk a=NULL b=NULL",
           "  SQL g_dml2.audit: DELETE FROM g_dml2.audit WHERE id = 3",
           "  DDL g_dml: CREATE DATABASE g_dml",
       }) {
    EXPECT_TRUE(Has(lines, line)) << line;
  }
}

TEST(FlatEncoder, NumbersTransactionsReadsItsClockAndEscapesAsCanalDoes) {
  Strings messages;
  int64_t now = 500;
  FlatEncoder encoder([&](std::string_view message) { messages.emplace_back(message); },
                      [&] { return ++now; });
  BinlogBuilder log(/*gtids=*/false);
  log.Create().Begin().Insert(1).Insert(2, "\"\\\b\f\n\r\t\0\x1f/\x7f\u2028,"s).Commit();
  Decoding().Run(log.events(), encoder);
  ASSERT_EQ(messages.size(), 3);
  EXPECT_EQ(messages[2],
            R"({"data":[{"id":"2","v":"\"\\\b\f\n\r\t\u0000\u001f/)"
            "\x7f\u2028"
            R"(,"}],"database":"d","es":1700000000000,"gtid":"","id":2,"isDdl":false,)"
            R"("mysqlType":{"id":"INT","v":"LONGTEXT"},"old":null,"pkNames":["id"],"sql":"",)"
            R"("sqlType":{"id":4,"v":2005},"table":"t","ts":503,"type":"INSERT"})");
}

TEST(WireBuffer, VarintsTakeTheSizeThatIsReservedForThem) {
  for (int bits = 0; bits < 64; ++bits) {
    for (const uint64_t value : {(uint64_t{1} << bits) - 1, uint64_t{1} << bits}) {
      std::array<char, kMaxVarintSize> bytes{};
      const size_t size = PutVarint(bytes.data(), value) - bytes.data();
      uint64_t read = 0;
      for (size_t i = 0; i < size; ++i) {
        EXPECT_EQ((bytes[i] & 0x80) != 0, i + 1 < size);
        read |= static_cast<uint64_t>(bytes[i] & 0x7f) << 7 * i;
      }
      EXPECT_EQ(read, value);
      EXPECT_EQ(VarintSize(value), size);
    }
  }
}

TEST(EntryEncoder, TheSteadyStateAllocatesNothing) {
  struct Output : EntryOutput {
    void Open(const binlog::Boundary& /*after*/) override {}
    char* Allocate(size_t entry_size, bool /*is_table_ddl*/) override {
      ++entries;
      bytes.resize(FieldSize(entry_size));
      return bytes.data();
    }
    void Reach(const binlog::Boundary& /*boundary*/) override {}
    std::string bytes;
    int entries = 0;
  } output;
  EntryEncoder encoder(output, /*show_gtids=*/true);

  BinlogBuilder log;
  const auto write = [&log](int transactions) {
    for (int i = 0; i < transactions; ++i) {
      log.Begin().Insert(1000, "a value too long for a short string, 中文", "t", 50).Commit();
    }
  };
  log.Create();
  write(12);
  Decoding decoding;
  decoding.Run(log.events(), encoder);
  const size_t warm = log.events().size();
  write(80);

  output.entries = 0;
  const size_t before = allocations;
  for (size_t i = warm; i < log.events().size(); ++i) decoding.decoder().Feed(log.events()[i]);
  EXPECT_EQ(allocations - before, 0);
  EXPECT_GT(before, 0);
  EXPECT_EQ(output.entries, 3 * 80);
}

}  // namespace
}  // namespace millrace::format
