// Single values: numbers, times, zones, character sets and JSON.

#include <cctz/time_zone.h>
#include <gmock/gmock.h>

#include <charconv>
#include <cmath>
#include <random>

#include "base/byte_reader.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/json_diff.h"
#include "server/rows/number_text.h"
#include "server/rows/temporal_text.h"
#include "tests/support/expect_error.h"
#include "tests/unit/rows/replay.h"

namespace millrace::rows::testing {
namespace {

using millrace::testing::Fails;

template <typename Write, typename... Args>
std::string TextOf(Write write, const Args&... args) {
  char text[kMaxScalarText];
  return {text, write(text, args...)};
}

TEST(Numbers, IntegersEqualTheStandardLibrarys) {
  std::vector<uint64_t> values = {UINT64_MAX, uint64_t{1} << 63};
  for (const uint64_t power : kPowersOfTen) values.insert(values.end(), {power - 1, power, -power});
  std::mt19937_64 random(1);
  for (int round = 0; round < 10000; ++round) values.push_back(random() >> round % 64);
  for (const uint64_t value : values) {
    ASSERT_EQ(TextOf(WriteUnsigned, value), std::to_string(value));
    const auto with_sign = static_cast<int64_t>(value);
    ASSERT_EQ(TextOf(WriteSigned, with_sign), std::to_string(with_sign));
  }
}

TEST(Numbers, FloatsReadBackAndHaveJavasNotation) {
  std::mt19937_64 random(1);
  const auto check = [](auto write, auto value) {
    if (!std::isfinite(value)) return;
    const std::string text = TextOf(write, value);
    decltype(value) read = 0;
    std::from_chars(text.data(), text.data() + text.size(), read);
    ASSERT_EQ(read, value) << text;
    const bool is_plain = std::abs(value) >= 1e-3 && std::abs(value) < 1e7;
    ASSERT_EQ(text.find('E') == std::string::npos, is_plain) << text;
  };
  for (int round = 0; round < 10000; ++round) {
    check(WriteDouble, std::bit_cast<double>(random()));
    check(WriteFloat, std::bit_cast<float>(static_cast<uint32_t>(random())));
    check(WriteDouble, static_cast<double>(1 + random() % 999) * std::pow(10.0, round % 16 - 7));
  }
  EXPECT_EQ(TextOf(WriteDouble, 2e23), "2.0E23");
  EXPECT_EQ(TextOf(WriteDouble, 1200.0), "1200.0");
  EXPECT_EQ(TextOf(WriteDouble, -HUGE_VAL), "-Infinity");
  EXPECT_EQ(TextOf(WriteFloat, NAN), "NaN");
}

TEST(Numbers, DecimalsOfEveryTypeRoundTrip) {
  std::mt19937 random(1);
  for (uint32_t precision = 1; precision <= 65; ++precision) {
    for (uint32_t scale = 0; scale <= std::min(precision, 30U); ++scale) {
      std::string bytes;
      const auto add_group = [&](uint32_t digits) {
        if (digits == 0) return std::string();
        const uint64_t group = random() % 3 == 0 ? 0 : random() % kPowersOfTen[digits];
        for (size_t left = std::min((digits + 1) / 2, 4U); left > 0; --left) {
          bytes += static_cast<char>(group >> 8 * (left - 1));
        }
        return fmt::format("{:0{}}", group, digits);
      };
      std::string text = "0" + add_group((precision - scale) % 9);
      for (uint32_t left = (precision - scale) / 9; left > 0; --left) text += add_group(9);
      text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
      if (scale > 0) text += '.';
      for (uint32_t left = scale / 9; left > 0; --left) text += add_group(9);
      text += add_group(scale % 9);
      bytes[0] ^= '\x80';

      ASSERT_EQ(DecimalSize(precision, scale), bytes.size());
      ASSERT_EQ(TextOf(WriteDecimal, bytes, precision, scale), text);
      for (char& byte : bytes) byte = static_cast<char>(~byte);
      ASSERT_EQ(TextOf(WriteDecimal, bytes, precision, scale), "-" + text);
    }
  }
  EXPECT_THAT([] { TextOf(WriteDecimal, Hex("e4"), 2, 0); }, Fails(ErrorKind::kCorrupt, "digits"));
}

TEST(Times, TimestampsEqualCctzsInEveryZone) {
  std::mt19937 random(1);
  for (const char* name : {"UTC", "Asia/Shanghai", "America/New_York", "Australia/Lord_Howe",
                           "Africa/Monrovia", "Africa/Casablanca", "Europe/Dublin"}) {
    cctz::time_zone reference;
    ASSERT_TRUE(cctz::load_time_zone(name, &reference)) << name;
    const TimeZone zone = TimeZone::Named(name);
    std::vector<uint64_t> times = {1, 1710053999, 1710054000, 1730613599, 1730613600, UINT32_MAX};
    for (int round = 0; round < 2000; ++round) times.push_back(random());
    for (const uint64_t time : times) {
      const cctz::time_point<cctz::seconds> instant{cctz::seconds(time)};
      ASSERT_EQ(TextOf(WriteTimestamp, time, 0, zone),
                cctz::format("%Y-%m-%d %H:%M:%S", instant, reference))
          << name;
    }
  }
}

TEST(Times, OffsetsCountEastOfGreenwich) {
  for (const char* name : {"+08:00", "+0800", "GMT+8", "UTC+8:00"}) {
    EXPECT_EQ(TimeZone::Named(name).OffsetAt(0), 8 * 3600) << name;
  }
  EXPECT_EQ(TimeZone::Named("-03:30").OffsetAt(0), -12600);
  for (const char* name : {"", "Mars/Olympus", "+25:00", "+08:60", "+-8", "GMT+", "localtime"}) {
    EXPECT_THAT([&] { TimeZone::Named(name); }, Fails(ErrorKind::kInvalid, "is not known")) << name;
  }
}

TEST(Times, TheLocalZoneGetsAPortableName) {
  const auto name_under = [](const char* variable) {
    ::setenv("TZ", variable, 1);
    return TimeZone::LocalName();
  };
  EXPECT_EQ(name_under("Asia/Shanghai"), "Asia/Shanghai");
  EXPECT_EQ(name_under(":/usr/share/zoneinfo/Europe/Berlin"), "Europe/Berlin");
  EXPECT_EQ(name_under("IST-5:30"), "+05:30");
  EXPECT_EQ(name_under(""), "UTC");
  EXPECT_THAT([&] { name_under("AAA-1BBB,M3.5.0,M10.5.0"); },
              Fails(ErrorKind::kInvalid, "no name"));
  ::unsetenv("TZ");
  EXPECT_NO_THROW(TimeZone::Named(TimeZone::LocalName()));
}

TEST(Times, PartsOutOfRangeAreRefused) {
  EXPECT_THAT([] { TextOf(WriteDate, 13 << 5); }, Fails(ErrorKind::kCorrupt, "out of range"));
  EXPECT_THAT([] { TextOf(WriteTime, 0x80003C, 0); }, Fails(ErrorKind::kCorrupt, "out of range"));
}

TEST(Charsets, UnicodeEncodingsAgreeOnEveryCodePoint) {
  std::string utf32;
  std::string utf16;
  std::string utf16le;
  const auto add_unit = [&](uint32_t unit) {
    AppendLittleEndian(utf16le, unit, 2);
    AppendLittleEndian(utf16, __builtin_bswap16(unit), 2);
  };
  for (uint32_t point = 0; point <= 0x10FFFF; point = point == 0xD7FF ? 0xE000 : point + 1) {
    AppendLittleEndian(utf32, __builtin_bswap32(point), 4);
    if (point >= 0x10000) add_unit(0xD800 + ((point - 0x10000) >> 10));
    add_unit(point >= 0x10000 ? 0xDC00 + (point & 0x3FF) : point);
  }
  const std::string text = ToUtf8(utf32, "utf32");
  EXPECT_EQ(text.size(), 128 + 1920 * 2 + 61440 * 3 + 1048576 * 4);
  EXPECT_TRUE(text.ends_with("\U0010FFFE\U0010FFFF"));
  EXPECT_TRUE(ToUtf8(text, "utf8mb4") == text);
  EXPECT_TRUE(ToUtf8(utf16, "utf16") == text);
  EXPECT_TRUE(ToUtf8(utf16le, "utf16le") == text);
}

TEST(Charsets, WhatIsNoCharacterBecomesAQuestionMark) {
  EXPECT_EQ(ToUtf8(Hex("61 ff c080 e09fbf eda080 f08fbfbf f4908080 c3a9 e4b8"), "UTF8"),
            "a" + std::string(17, '?') + "é??");
  EXPECT_EQ(ToUtf8(Hex("d800 0061 dc00 00"), "utf16"), "?a??");
  EXPECT_EQ(ToUtf8(Hex("d83d de00"), "ucs2"), "??");
  EXPECT_EQ(ToUtf8(Hex("00110000 0000"), "utf32"), "??");
  EXPECT_EQ(ToUtf8(Hex("8120 d6d0 81"), "gbk"), "? 中?");
  EXPECT_THAT([] { ToUtf8("", "klingon"); }, Fails(ErrorKind::kRefused, "'klingon'"));
}

TEST(Charsets, AHighByteIsSeenAtEveryPlace) {
  for (size_t size = 1; size < 40; ++size) {
    for (size_t at = 0; at < size; ++at) {
      std::string bytes(size, 'a');
      bytes[at] = '\x80';
      ASSERT_EQ(ToUtf8(bytes, "utf8mb4"), std::string(size, 'a').replace(at, 1, "?"));
    }
  }
}

TEST(Arena, TextsStayPutAndHugeBlocksGoBack) {
  TextArena arena;
  arena.Append("first");
  const std::string_view first = arena.Finish();
  const std::string huge(2 * TextArena::kMaxKeptBytes, 'x');
  arena.Append("open");
  arena.Append(huge);
  EXPECT_TRUE(arena.Finish() == "open" + huge);
  EXPECT_EQ(first, "first");
  arena.Clear();
  EXPECT_EQ(arena.capacity(), 0);

  const char* start = arena.Reserve(100000);
  arena.Clear();
  EXPECT_EQ(arena.Reserve(100000), start);
}

std::string JsonText(const std::string& document) {
  TextArena arena;
  AppendJson(document, arena);
  return std::string(arena.Finish());
}

std::string Patched(const std::string& document, const std::string& diffs) {
  TextArena arena;
  JsonPatcher().Append(document, diffs, arena);
  return std::string(arena.Finish());
}

// Arrays in arrays, each with `copies` entries that all point to the next.
std::string NestedArrays(int levels, size_t copies) {
  std::string array = Hex("0000 0400");
  for (int level = 1; level < levels; ++level) {
    std::string outer;
    AppendLittleEndian(outer, copies, 2);
    AppendLittleEndian(outer, 4 + 3 * copies + array.size(), 2);
    for (size_t copy = 0; copy < copies; ++copy) {
      AppendLittleEndian(outer, JsonValue::kSmallArray | (4 + 3 * copies) << 8, 3);
    }
    array.insert(0, outer);
  }
  return "\2" + array;
}

TEST(Json, NestingAndOverlapAreLimited) {
  EXPECT_EQ(JsonText(NestedArrays(150, 1)), std::string(150, '[') + std::string(150, ']'));
  EXPECT_THAT([] { JsonText(NestedArrays(151, 1)); }, Fails(ErrorKind::kCorrupt, "150 deep"));
  EXPECT_THAT([] { JsonText(NestedArrays(90, 2)); }, Fails(ErrorKind::kCorrupt, "overlap"));
  EXPECT_THAT([] { JsonText(Hex("02 0100 0700 020000")); }, Fails(ErrorKind::kCorrupt, "outside"));
  EXPECT_THAT([] { JsonText(Hex("03 ffffffff 08000000")); }, Fails(ErrorKind::kCorrupt, "claims"));
}

TEST(Json, EachEscapeIsFoundAtEveryPlace) {
  const std::map<std::string, std::string> shown = {
      {"\"", "\\\""},          {"\\", "\\\\"},      {"\n", "\\n"},
      {"\x1f", "\\u001f"},     {"\x7f", "\\u007f"}, {"\xc2\x80", "\\u0080"},
      {"\xc2\xa0", "\\u00a0"}, {"¡", "¡"},          {"\xff", "?"},
      {"\xc2", "?"},           {" ~", " ~"}};
  for (const auto& [raw, escaped] : shown) {
    for (size_t at = 0; at < 20; ++at) {
      const std::string text = std::string(20, 'a').insert(at, raw);
      ASSERT_EQ(JsonText(std::string("\x0c") + static_cast<char>(text.size()) + text),
                '"' + std::string(20, 'a').insert(at, escaped) + '"');
    }
  }
}

TEST(Json, DiffsThatDoNotFitAreRefused) {
  const std::string document = Hex("00 0100 0c00 0b000100 050100 61");
  const auto diff = [](char operation, const std::string& path) {
    const std::string value = operation == 2 ? "" : Hex("02 0401");
    return std::string{operation, static_cast<char>(path.size())} + path + value;
  };
  EXPECT_EQ(Patched(document, diff(1, "$.\"\\u0000\"") + diff(0, "$.a")),
            R"({"\u0000": true, "a": true})");
  for (const std::string& misfit : {diff(0, "$.b"), diff(1, "$.a"), diff(2, "$.b"), diff(2, "$"),
                                    diff(1, "$[0]"), diff(0, "$.a.a"), diff(0, "$[1]")}) {
    EXPECT_THAT([&] { Patched(document, misfit); }, Fails(ErrorKind::kCorrupt, "does not fit"));
  }
  for (const char* path : {"a", "$.", "$[", "$[*]", "$.\"a", "$.\"\\x\"", "$.\"\\u00\""}) {
    EXPECT_THAT([&] { Patched(document, diff(0, path)); }, Fails(ErrorKind::kCorrupt, "path"));
  }
  std::string many;
  for (size_t count = 0; count <= kMaxJsonDiffs; ++count) many += diff(0, "$.a");
  EXPECT_THAT([&] { Patched(document, many); }, Fails(ErrorKind::kCorrupt, "100000 diffs"));
}

TEST(Utf8, LongTextsAreJudgedAsShortOnesAre) {
  const std::pair<std::string, bool> pieces[] = {{"é", true},
                                                 {"配", true},
                                                 {"\xF4\x8F\xBF\xBF", true},
                                                 {"\x80", false},
                                                 {"\xC0\xAF", false},
                                                 {"\xE9\x85", false},
                                                 {"\xE0\x9F\xBF", false},
                                                 {"\xED\xA0\x80", false},
                                                 {"\xF4\x90\x80\x80", false}};
  for (const auto& [piece, is_valid] : pieces) {
    for (size_t before = 0; before < 140; ++before) {
      const std::string text = std::string(before, 'a') + piece;
      EXPECT_EQ(IsUtf8(text), is_valid) << text;
      EXPECT_EQ(IsUtf8(text + "z"), is_valid) << text;
    }
  }
}

}  // namespace
}  // namespace millrace::rows::testing
