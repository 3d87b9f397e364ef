#include "server/apply/rows/json_literal.h"

#include <algorithm>
#include <map>

#include <boost/algorithm/string/erase.hpp>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "proto/exact.h"

namespace millrace::apply {
namespace {

using exact::JsonType;

// Takes the next bracket, separator, string or bare word; empty at the end.
std::string_view NextJsonToken(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  size_t size = std::min(rest.find_first_of("{}[]:,\" "), rest.size());
  if (rest.starts_with('"')) {
    for (size = 1; size < rest.size() && rest[size] != '"';) size += rest[size] == '\\' ? 2 : 1;
    if (++size > rest.size()) Fail(ErrorKind::kCorrupt, "a JSON string is not closed");
  } else if (size == 0 && !rest.empty()) {
    size = 1;
  }
  const std::string_view token = rest.substr(0, size);
  rest.remove_prefix(size);
  return token;
}

bool IsTyped(std::string_view token) {
  return token.starts_with(exact::kTypedJson) && token.size() > exact::kTypedJson.size() + 1;
}

std::pair<JsonType, std::string_view> SplitTyped(std::string_view token) {
  token = token.substr(exact::kTypedJson.size());
  return {JsonType{token[0]}, token.substr(1, token.size() - 2)};
}

bool IsDouble(std::string_view token) {
  return token.find_first_not_of("0123456789.-E") == std::string_view::npos &&
         token.find('.') != std::string_view::npos && token.find("--") == std::string_view::npos;
}

// MySQL's JSON parser may be off in the last bit for these; its SQL parser is not.
bool IsLongDouble(std::string_view token) {
  constexpr size_t kSafeSize = 15;
  return IsDouble(token) && (token.size() > kSafeSize || token.find('E') != std::string_view::npos);
}

// Up to 8.4, MySQL turns each 32 hours of a time into 24 as it puts it into JSON. The SQL detects
// such a server, and gives it a longer time that comes out as this one.
std::string TimeForJson(std::string_view text, const Quoter& quote) {
  constexpr unsigned kLastDayFull = 631;  // 831 hours become 631; the formula would give 839.
  const size_t start = text.starts_with('-') ? 1 : 0;
  const size_t end = std::min(text.find(':'), text.size());
  const unsigned hours = NumberOrZero<unsigned>(text.substr(start, end - start));
  if (hours < 32) return quote(text);
  const unsigned days = hours / 24 - (hours == kLastDayFull ? 1 : 0);
  return fmt::format(
      "IF(JSON_UNQUOTE(CAST(TIME '32:00:00' AS JSON)) LIKE '32%', {}, {})", quote(text),
      quote(fmt::format("{}{}{}", text.substr(0, start), hours + 8 * days, text.substr(end))));
}

// A JSON value keeps the type of the column that it came from, and only JSON_TABLE can declare a
// column inside an expression.
std::string ThroughColumn(const std::string& type, const std::string& value) {
  return fmt::format(
      "(SELECT CAST(v AS JSON) FROM JSON_TABLE(JSON_ARRAY({}), '$[*]' COLUMNS (v {} PATH '$' ERROR "
      "ON ERROR)) typed)",
      value, type);
}

// JSON keeps the SQL type of bytes, and shows it as a number, as in "base64:type15:...".
std::string BytesForJson(std::string_view text, bool has_json_table) {
  std::string digits(text.substr(text.rfind(':') + 1));
  boost::algorithm::erase_all(digits, "\\n");
  const std::optional<std::string> bytes = FromBase64(digits);
  if (!bytes) Fail(ErrorKind::kCorrupt, "a JSON value has damaged bytes");
  std::string hex = fmt::format("x'{}'", ToHex(*bytes));
  const std::string_view type = text.substr(0, text.rfind(':'));
  if (type == "base64:type15") return "_binary " + hex;
  if (has_json_table) {
    static const std::map<std::string_view, std::string> kBlobs = {{"base64:type249", "TINYBLOB"},
                                                                   {"base64:type250", "MEDIUMBLOB"},
                                                                   {"base64:type251", "LONGBLOB"},
                                                                   {"base64:type252", "BLOB"}};
    if (const auto blob = kBlobs.find(type); blob != kBlobs.end())
      return ThroughColumn(blob->second, hex);
    if (type == "base64:type254")
      return ThroughColumn(fmt::format("BINARY({})", bytes->size()), hex);
    if (type == "base64:type16" && !bytes->empty() && bytes->size() <= sizeof(uint64_t))
      return ThroughColumn(fmt::format("BIT({})", 8 * bytes->size()),
                           fmt::format("CAST({} AS UNSIGNED)", hex));
  } else {
    if (type == "base64:type16") return hex;
    if (type == "base64:type253") return fmt::format("CAST({} AS BINARY)", hex);
  }
  Fail(ErrorKind::kRefused,
       "a JSON value holds bytes ({}) that the target's version cannot store with that type; make "
       "the target's column a LONGTEXT, or leave it out with --map",
       type);
}

std::string TypedExpression(std::string_view token, const Quoter& quote, bool has_json_table) {
  const auto [type, text] = SplitTyped(token);
  switch (type) {
    case JsonType::kDecimal: {
      const size_t point = text.find('.');
      return fmt::format("CAST({} AS DECIMAL(65, {}))", quote(text),
                         point == std::string_view::npos ? 0 : text.size() - point - 1);
    }
    case JsonType::kDate:
      return fmt::format("CAST({} AS DATE)", quote(text));
    case JsonType::kTime:
      return fmt::format("CAST({} AS TIME(6))", TimeForJson(text, quote));
    case JsonType::kDateTime:
      return fmt::format("CAST({} AS DATETIME(6))", quote(text));
    case JsonType::kBytes:
      return BytesForJson(text, has_json_table);
  }
  Fail(ErrorKind::kCorrupt, "a JSON value has a type that is not known");
}

std::string CastToJson(std::string_view json, const Quoter& quote) {
  return "CAST(" + quote(json) + " AS JSON)";
}

std::string ScalarExpression(std::string_view token, const Quoter& quote, bool has_json_table) {
  if (IsDouble(token))
    return fmt::format("{}{}", token, token.find('E') == std::string_view::npos ? "E0" : "");
  return IsTyped(token) ? TypedExpression(token, quote, has_json_table) : CastToJson(token, quote);
}

// Whether JSON text cannot express the value exactly.
bool NeedsExpression(std::string_view token) { return IsTyped(token) || IsLongDouble(token); }

// The document as one text, with the values that need an expression put in afterwards.
std::string PatchedDocument(std::string_view text, const Quoter& quote, bool has_json_table) {
  struct Level {
    std::string_view key;  // Empty in an array.
    size_t index = 0;
  };
  std::vector<Level> levels;
  std::string plain;
  std::string patches;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = NextJsonToken(rest);
    if (token == "{" || token == "[") {
      levels.emplace_back();
    } else if (levels.empty()) {
      Fail(ErrorKind::kCorrupt, "a JSON value goes on after its end");
    } else if (token == "}" || token == "]") {
      levels.pop_back();
    } else if (token == ",") {
      ++levels.back().index;
    } else if (rest.starts_with(':')) {
      levels.back().key = token;
    } else if (NeedsExpression(token)) {
      std::string path = "$";
      for (const Level& level : levels)
        path +=
            level.key.empty() ? fmt::format("[{}]", level.index) : fmt::format(".{}", level.key);
      patches += fmt::format(",{},{}", quote(path), ScalarExpression(token, quote, has_json_table));
      plain += '0';
      continue;
    }
    plain += token;
  }
  return fmt::format("JSON_REPLACE({}{})", CastToJson(plain, quote), patches);
}

}  // namespace

std::string JsonLiteral(std::string_view text, const Quoter& quote, bool has_json_table) {
  constexpr size_t kTokensPerPatch = 16;
  constexpr size_t kLongDocument = 16 << 10;
  if (text.empty()) return CastToJson("null", quote);  // As MySQL reads a value of no bytes.
  size_t tokens = 0;
  size_t expressions = 0;
  for (std::string_view rest = text; !rest.empty(); ++tokens)
    expressions += NeedsExpression(NextJsonToken(rest)) ? 1 : 0;
  if (expressions == 0) return CastToJson(text, quote);
  // An expression for each value would make the statement many times as long as the document.
  if (text.size() > kLongDocument && expressions * kTokensPerPatch < tokens)
    return PatchedDocument(text, quote, has_json_table);

  std::string sql = "CAST(";
  int depth = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = NextJsonToken(rest);
    if (token == "{" || token == "[") {
      sql += token == "{" ? "JSON_OBJECT(" : "JSON_ARRAY(";
      ++depth;
    } else if (token == "}" || token == "]" || token == ":" || token == ",") {
      if (depth == 0) Fail(ErrorKind::kCorrupt, "a JSON value goes on after its end");
      const bool closes = token == "}" || token == "]";
      sql += closes ? ')' : ',';
      depth -= closes ? 1 : 0;
    } else if (rest.starts_with(':')) {
      sql += "JSON_UNQUOTE(" + quote(token) + ")";
    } else {
      sql += ScalarExpression(token, quote, has_json_table);
    }
  }
  return sql + " AS JSON)";
}

std::string WithTimesAsStrings(std::string_view text) {
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = NextJsonToken(rest);
    const bool is_time = IsTyped(token) && SplitTyped(token).first == JsonType::kTime;
    changed += is_time ? fmt::format("\"{}\"", SplitTyped(token).second) : std::string(token);
  }
  return changed;
}

std::string PlainJson(std::string_view text) {
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = NextJsonToken(rest);
    if (!IsTyped(token)) {
      plain.append(token).append(token == ":" || token == "," ? " " : "");
    } else if (const auto [type, value] = SplitTyped(token); type == JsonType::kDecimal) {
      plain += value;
    } else {
      plain += fmt::format("\"{}\"", value);
    }
  }
  return plain;
}

}  // namespace millrace::apply
