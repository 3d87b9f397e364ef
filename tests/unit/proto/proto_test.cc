#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "base/byte_reader.h"
#include "base/text.h"
#include "proto/cursor_json.h"
#include "tests/support/expect_error.h"
#include "tests/support/golden.h"

namespace millrace {
namespace {

using namespace std::string_literals;
using Json = nlohmann::json;
using testing::Fails;

constexpr std::string_view kA = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
constexpr std::string_view kB = "868ce294-0510-11f2-a19f-02fc00000001";

// "@" and "#" stand for the two UUIDs.
std::string WithUuids(std::string_view text) {
  std::string full;
  for (const char& c : text) full += c == '@' ? kA : c == '#' ? kB : std::string_view(&c, 1);
  return full;
}

GtidSet Set(std::string_view text) { return GtidSet::Parse(WithUuids(text)); }

TEST(GtidSet, TextBecomesCanonical) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", ""},
      {" \n", ""},
      {"#:7:1-3:4,\n @ : 2 - 2,", "@:2,#:1-4:7"},
      {"@:1-5,@:3-9", "@:1-9"},
      {"3E11FA47-71CA-11E1-9E33-C80AA9429562:1", "@:1"},
      {"@:Zed:2:_a1:1,#:t:1,@:5", "@:5:_a1:1:zed:2,#:t:1"},
      {"@:1-9223372036854775807", "@:1-9223372036854775807"}};
  for (const auto& [text, canonical] : cases) {
    EXPECT_EQ(Set(text).ToString(), WithUuids(canonical));
    EXPECT_EQ(GtidSet::Decode(Set(text).Encode()), Set(text));
  }
}

TEST(GtidSet, BadTextIsRefused) {
  for (const char* text : {"@",
                           "@:",
                           ":1",
                           "1-5",
                           "0-1",
                           "abc:1",
                           "@0:1",
                           "@:0",
                           "@:5-4",
                           "@:1-",
                           "@:-1",
                           "@:1-2-3",
                           "@:1 2",
                           "@:1x",
                           "@:9223372036854775808",
                           "@:99999999999999999999",
                           "@:tag",
                           "@:1:tag",
                           "@:9tag:1",
                           "@:t-g:1",
                           "@:abcdefghijklmnopqrstuvwxyz0123456:1",
                           "@:1;#:1",
                           "@:1\n#:1",
                           "zzzzzzzz-71ca-11e1-9e33-c80aa9429562:1"}) {
    EXPECT_THAT([&] { Set(text); }, Fails(ErrorKind::kInvalid, "GTID set")) << text;
  }
}

TEST(GtidSet, WithoutTagsIsEncodedForEveryServerVersion) {
  EXPECT_EQ(ToHex(Set("@:1-5").Encode()),
            "0100000000000000"
            "3e11fa4771ca11e19e33c80aa9429562"
            "0100000000000000"
            "0100000000000000"
            "0600000000000000");
}

TEST(GtidSet, DamagedBytesAreCorrupt) {
  const auto corrupt = [](const std::string& bytes) {
    EXPECT_THAT([&] { GtidSet::Decode(bytes); }, Fails(ErrorKind::kCorrupt, "")) << ToHex(bytes);
  };
  for (const std::string& bytes : {Set("@:1-5:9,#:2").Encode(), Set("@:1:tag:2").Encode()}) {
    for (size_t size = 0; size < bytes.size(); ++size) corrupt(bytes.substr(0, size));
  }
  corrupt(Set("@:1-5").Encode().replace(32, 1, 1, '\0'));
  corrupt(Set("@:1-5").Encode().replace(32, 1, 1, '\6'));
  corrupt(Set("@:1-5").Encode().replace(47, 1, 1, '\x80'));
  corrupt(Set("@:tag:1").Encode().replace(25, 1, ":"));
}

TEST(GtidSet, AgreesWithASetOfSingleGtids) {
  using Model = std::set<std::pair<std::string, uint64_t>>;
  const std::array sources = {WithUuids("@"), WithUuids("@:t"), WithUuids("#"), WithUuids("#:t1")};
  constexpr uint64_t kLargest = 24;
  const auto expect_same = [&](const GtidSet& set, const Model& model) {
    GtidSet singles;
    for (const auto& [source, number] : model) singles.Add({source, number});
    ASSERT_EQ(set.ToString(), singles.ToString());
    ASSERT_EQ(set.empty(), model.empty());
    ASSERT_EQ(GtidSet::Parse(set.ToString()), set);
    ASSERT_EQ(GtidSet::Decode(set.Encode()), set);
    for (const std::string& source : sources) {
      for (uint64_t number = 1; number <= kLargest + 1; ++number) {
        ASSERT_EQ(set.Contains({source, number}), model.contains({source, number}));
      }
    }
  };
  std::mt19937 random(1);
  const auto make = [&] {
    std::pair<GtidSet, Model> made;
    for (uint64_t count = random() % 14; count > 0; --count) {
      const std::string& source = sources[random() % (1 + random() % sources.size())];
      const uint64_t first = 1 + random() % kLargest;
      const uint64_t last = std::min(kLargest, first + random() % 7);
      made.first.Add(source, first, last);
      for (uint64_t number = first; number <= last; ++number) made.second.emplace(source, number);
    }
    return made;
  };
  for (int round = 0; round < 500 && !HasFailure(); ++round) {
    auto [a, model_a] = make();
    const auto [b, model_b] = make();
    SCOPED_TRACE(a.ToString() + " and " + b.ToString());
    expect_same(a, model_a);
    Model rest = model_a;
    std::erase_if(rest, [&other = model_b](const auto& gtid) { return other.contains(gtid); });
    expect_same(a.Minus(b), rest);
    EXPECT_EQ(a.IsSubsetOf(b), rest.empty());
    a.Add(b);
    model_a.insert(model_b.begin(), model_b.end());
    expect_same(a, model_a);
    EXPECT_TRUE(b.IsSubsetOf(a));
  }
}

TEST(Position, GtidsOutrankFilesWhoseNumbersMayGrowADigit) {
  EXPECT_TRUE(IsBefore("b.999999", 900, "b.1000000", 4));
  EXPECT_FALSE(IsBefore("b.000002", 4, "b.000002", 4));
  const Position early{.gtids = Set("@:1-9"), .file = "b.000001", .offset = 500};
  Position late{.gtids = Set("@:1-5"), .file = "b.000002", .offset = 4};
  EXPECT_TRUE(early.Covers(late));
  EXPECT_FALSE(late.Covers(early));
  late.gtids.reset();
  EXPECT_TRUE(late.Covers(early));
  EXPECT_FALSE(early.Covers(late));
  EXPECT_EQ(late.ToString(), "b.000002:4");
  EXPECT_EQ(early.ToString(), WithUuids("b.000001:500 (GTID set '@:1-9')"));
}

Cursor FullCursor() {
  const Position position{.gtids = Set("@:1-5:t:3"),
                          .server_uuid = std::string(kA),
                          .file = "b.000002",
                          .offset = 5'000'000'000,
                          .file_created = 4'000'000'000,
                          .timestamp = 4'000'000'001,
                          .server_id = UINT32_MAX};
  Cursor cursor{position, "version", position, Set("@:1-9:t:3")};
  cursor.acknowledged->gtids = Set("@:1-7:t:3");
  return cursor;
}

Json FullJson() { return ToJson(FullCursor(), {"db", 3306}); }

TEST(CursorJson, CanalsCursorsAreReadAsForeignAndWrittenBackTheSame) {
  int cursors = 0;
  for (const char* name : {"zookeeper.gtid-on.jsonl", "zookeeper.gtid-off.jsonl"}) {
    for (const std::string& line : testing::GoldenLines(name)) {
      if (line.find("/1001/cursor") == std::string::npos) continue;
      Json json = Json::parse(Json::parse(line)["data"].get<std::string>());
      const Cursor cursor = CursorFromJson(json);
      const Position expected =
          cursors++ == 0 ? Position{Set("#:1-13"), "", "mysql-bin.000003", 1300, 0, 1798718942, 1}
                         : Position{{}, "", "mysql-bin.000003", 2443, 0, 1798718952, 1};
      EXPECT_EQ(cursor, Cursor{expected});
      EXPECT_TRUE(cursor.foreign());
      json.erase("@type");
      EXPECT_EQ(ToJson(cursor, {"localhost", 21306}), json);
    }
  }
  EXPECT_EQ(cursors, 2);
}

TEST(CursorJson, WhatCanalDoesNotKnowIsLeftUnset) {
  EXPECT_EQ(CursorFromJson(Json::parse(R"({"postion":{"position":-1,"timestamp":5999}})")),
            Cursor{.position = {.timestamp = 5}});
}

TEST(CursorJson, OurCursorsComeBackWhole) {
  const Cursor by_file{.position = {.file = "b.000001", .offset = 4}, .schema_version = "v"};
  Cursor no_gtids_yet = by_file;
  no_gtids_yet.position.gtids = GtidSet();
  for (const Cursor& cursor : {FullCursor(), by_file, no_gtids_yet}) {
    EXPECT_EQ(CursorFromJson(Json::parse(ToJson(cursor, {}).dump())), cursor);
  }
}

TEST(CursorJson, CanalsMembersNameTheResumePointAndWinIfSomeoneChangesThem) {
  Json json = FullJson();
  EXPECT_EQ(json["postion"]["gtid"], WithUuids("@:1-5:t:3"));
  json["postion"]["position"] = 120;
  const Cursor cursor = CursorFromJson(json);
  EXPECT_TRUE(cursor.foreign());
  EXPECT_EQ(cursor.position.offset, 120);
  EXPECT_FALSE(cursor.acknowledged);
}

TEST(CursorJson, DamageIsCorruptAndNeverAFreshStart) {
  for (const char* patch :
       {"[]", "7", R"({"postion":null})", R"({"postion":3})", R"({"postion":{"gtid":"x"}})",
        R"({"postion":{"position":"4"}})", R"({"millrace":[]})", R"({"millrace":{"version":null}})",
        R"({"millrace":{"schemaVersion":""}})", R"({"millrace":{"schemaVersion":null}})",
        R"({"millrace":{"delivered":"x"}})", R"({"millrace":{"acknowledged":{"file":null}}})",
        R"({"millrace":{"position":{"offset":"4"}}})",
        R"({"millrace":null,"postion":{"gtid":"","journalName":"","timestamp":0}})"}) {
    Json json = FullJson();
    json.merge_patch(Json::parse(patch));
    EXPECT_THAT([&] { CursorFromJson(json); }, Fails(ErrorKind::kCorrupt, "")) << patch;
  }
}

TEST(CursorJson, ALaterFormatIsRefused) {
  Json json = FullJson();
  json["millrace"] = {{"version", 2}};
  EXPECT_THAT([&] { CursorFromJson(json); }, Fails(ErrorKind::kRefused, "version 2"));
}

}  // namespace
}  // namespace millrace
