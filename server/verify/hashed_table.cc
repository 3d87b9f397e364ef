#include "server/verify/hashed_table.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/sql_text.h"
#include "base/text.h"

namespace millrace::verify {
namespace {

constexpr size_t kKeysToAStatement = 200;
constexpr size_t kDigestBytes = 16;
constexpr int kDeepestDocument = 100;  // As in MySQL.

std::string ComparableValue(const tsdb::Column& column, const tsdb::Column& other) {
  using enum tsdb::ColumnType;
  const std::string name = QuoteName(column.name);
  const bool rescales = column.scale != other.scale;
  const auto as_text = [&name] { return fmt::format("CONVERT({} USING utf8mb4)", name); };
  if (column.type <= kDecimal && rescales)
    return fmt::format("CAST({} AS DECIMAL(65, {}))", name, std::max(column.scale, other.scale));
  if (column.type <= kDecimal || column.type == kYear) return name + " + 0";  // Drops ZEROFILL.
  switch (column.type) {
    case kFloat:
    case kDouble:
      return name + " * 1e0 + 0e0";  // All digits, and no negative zero.
    case kBit:
      return fmt::format("CAST({} AS UNSIGNED)", name);
    case kDateTime:
    case kTimestamp:
      return rescales ? fmt::format("CAST({} AS DATETIME(6))", name) : name;
    case kTime:
      return rescales ? fmt::format("CAST({} AS TIME(6))", name) : name;
    case kEnum:
    case kSet:
      // A label does not tell an invalid member from an empty one.
      if (column.type_text == other.type_text) return fmt::format("CAST({} AS UNSIGNED)", name);
      return as_text();
    case kJson:
    case kUuid:
    case kInet4:
    case kInet6:
      return as_text();
    case kGeometry:
    case kVector:
      return fmt::format("CAST({} AS BINARY)", name);
    default:
      const bool keeps_bytes = column.charset == other.charset || column.charset == "binary" ||
                               other.charset == "binary";
      return keeps_bytes ? name : as_text();
  }
}

bool IsLong(const tsdb::Column& column) {
  using enum tsdb::ColumnType;
  return (column.type >= kBlob && column.type <= kLongBlob) ||
         (column.type >= kJson && column.type <= kVector);
}

// The result is never NULL and shows where it ends, so different rows never concatenate alike.
std::string Delimited(const ComparedColumn& column) {
  if (column.is_long) return fmt::format("IFNULL(SHA2({}, 256), 'N')", column.value);
  return fmt::format("IFNULL(CONCAT(LENGTH({0}), ':', {0}), 'N')",
                     fmt::format("CAST({} AS BINARY)", column.value));
}

// Prints a document so that blanks, escapes, the order of members, and 1 or 1.0 do not matter.
std::string CanonicalDocument(std::string_view text) {
  using Json = nlohmann::json;
  bool is_too_deep = false;
  const auto normalize = [&is_too_deep](int depth, Json::parse_event_t /*event*/, Json& value) {
    if (value.is_number_float()) {
      const auto number = value.get<double>();
      if (std::abs(number) < 0x1p63 && std::trunc(number) == number)
        value = static_cast<int64_t>(number);
    }
    is_too_deep |= depth > kDeepestDocument;
    return !is_too_deep;
  };
  const Json document = Json::parse(text, normalize, false);
  return is_too_deep || document.is_discarded() ? std::string(text) : document.dump();
}

// MySQL prints a document's binary values with their SQL type, which no copy keeps.
std::string DocumentHash(std::string_view text, bool is_respelt) {
  constexpr std::string_view kBytesMark = "\"base64:type";
  std::string untyped;
  for (size_t at = text.find(kBytesMark); at != std::string_view::npos;
       at = text.find(kBytesMark)) {
    at += kBytesMark.size();
    untyped += text.substr(0, at);
    text.remove_prefix(std::min(text.find_first_not_of("0123456789", at), text.size()));
  }
  untyped += text;
  return Sha256(is_respelt ? CanonicalDocument(untyped) : untyped);
}

// `row` has the hash of the other columns, followed by the text of each of `documents`.
void VisitDigest(std::string_view row, const std::vector<ComparedColumn>& documents,
                 const std::function<void(std::string_view)>& visit) {
  ByteReader in(row);
  const std::optional<std::string_view> hash = in.NullableBytes();
  if (!hash) Fail(ErrorKind::kRefused, "a row is too long for max_allowed_packet");
  if (documents.empty()) return visit(*hash);
  std::string hashes(*hash);
  for (const ComparedColumn& column : documents) {
    const std::optional<std::string_view> text = in.NullableBytes();
    hashes += text ? "D" + DocumentHash(*text, column.is_respelt) : "N";
  }
  visit(Sha256(hashes).substr(0, kDigestBytes));
}

// Takes the key off the front of a row's values.
std::string TakeKey(std::vector<std::optional<std::string_view>>& values, size_t parts) {
  std::string key;
  for (size_t part = 0; part < parts; ++part) AppendNullable(key, values.at(part));
  values.erase(values.begin(), values.begin() + static_cast<ptrdiff_t>(parts));
  return key;
}

class SqlHashedTable final : public HashedTable {
 public:
  SqlHashedTable(mysql::RowSession& session, snapshot::KeyedTable table,
                 std::vector<ComparedColumn> columns)
      : session_(session), table_(std::move(table)), columns_(std::move(columns)) {
    std::vector<std::string> parts(columns_.size());
    std::ranges::transform(columns_, parts.begin(), Delimited);
    row_hash_ = fmt::format("LEFT(SHA2(CONCAT({}), 256), 32)", Join(parts, ", "));
  }

  RowDigests Digests() const override { return SelectDigests(session_, columns_, table_.From()); }

  std::string KeyAfter(const std::string& key, size_t rows) const override {
    std::string found;
    session_.Scan(fmt::format("{} {} LIMIT {}, 1", table_.SelectKey(), Within({key, ""}), rows - 1),
                  [&found](std::string_view row) { return !found.assign(row).empty(); });
    return found;
  }

  // Each row's hash covers its key, so no two cancel out.
  Checksum Sum(const KeyRange& range, size_t most_rows) const override {
    const mysql::RowSession::Row sums =
        session_
            .Query(fmt::format(
                "SELECT COUNT(*), BIT_XOR(CAST(CONV(LEFT(`millrace hash`, 16), 16, 10) AS "
                "UNSIGNED)), BIT_XOR(CAST(CONV(RIGHT(`millrace hash`, 16), 16, 10) AS UNSIGNED)) "
                "FROM (SELECT {} AS `millrace hash` {} LIMIT {}) hashes",
                row_hash_, Within(range), most_rows))
            .at(0);
    return {ParseNumber<uint64_t>(sums.at(0)).value(), sums.at(1) + " " + sums.at(2)};
  }

  std::vector<Row> List(const KeyRange& range, size_t most_rows) const override {
    std::vector<Row> rows;
    session_.Scan(
        fmt::format("{}, {} {} LIMIT {}", table_.SelectKey(), row_hash_, Within(range), most_rows),
        [&](std::string_view row) {
          auto values = mysql::ValuesOf(row);
          std::string key = TakeKey(values, table_.key().size());
          rows.push_back({std::move(key), std::string(values.at(0).value())});
          return true;
        });
    return rows;
  }

  ColumnHashes HashColumns(std::span<const std::string> keys) const override {
    std::string select = table_.SelectKey();
    for (const ComparedColumn& column : columns_) {
      select += column.is_json ? ", " + column.value
                               : fmt::format(", LEFT(SHA2({}, 256), 32)", Delimited(column));
    }
    ColumnHashes rows;
    const auto keep = [&](std::string_view row) {
      auto values = mysql::ValuesOf(row);
      std::vector<std::string>& hashes = rows[TakeKey(values, table_.key().size())];
      hashes.resize(columns_.size());
      for (size_t column = 0; column < columns_.size(); ++column) {
        const std::optional<std::string_view>& value = values.at(column);
        hashes[column] = columns_[column].is_json && value
                             ? DocumentHash(*value, columns_[column].is_respelt)
                             : std::string(value.value_or("N"));
      }
      return true;
    };
    while (!keys.empty()) {
      std::vector<std::string> conditions;
      for (const std::string& key : keys.first(std::min(kKeysToAStatement, keys.size())))
        conditions.push_back(table_.Equals(key));
      keys = keys.subspan(conditions.size());
      session_.Scan(fmt::format("{} {} WHERE {}", select, table_.From(), Join(conditions, " OR ")),
                    keep);
    }
    return rows;
  }

 private:
  std::string Within(const KeyRange& range) const {
    return fmt::format("{} WHERE {} AND {} {}", table_.From(), table_.After(range.after),
                       table_.UpTo(range.up_to), table_.OrderBy());
  }

  mysql::RowSession& session_;
  snapshot::KeyedTable table_;
  std::vector<ComparedColumn> columns_;
  std::string row_hash_;
};

}  // namespace

std::pair<ComparedColumn, ComparedColumn> CompareAs(const tsdb::Column& source,
                                                    const tsdb::Column& target, bool same_version) {
  const bool is_long = IsLong(source) || IsLong(target);
  const bool is_json =
      source.type == tsdb::ColumnType::kJson || target.type == tsdb::ColumnType::kJson;
  const bool is_respelt = !same_version || source.type != target.type;
  return {{ComparableValue(source, target), is_long, is_json, is_respelt},
          {ComparableValue(target, source), is_long, is_json, is_respelt}};
}

RowDigests SelectDigests(mysql::RowSession& session, const std::vector<ComparedColumn>& columns,
                         const std::string& from) {
  std::vector<ComparedColumn> documents;  // Their text is fetched, and hashed here.
  std::string joined = "''";
  std::string fetched;
  for (const ComparedColumn& column : columns) {
    if (column.is_json) documents.push_back(column);
    (column.is_json ? fetched : joined) +=
        ", " + (column.is_json ? column.value : Delimited(column));
  }
  const std::string query = fmt::format("SELECT UNHEX(LEFT(SHA2(CONCAT({}), 256), {})){} {}",
                                        joined, 2 * kDigestBytes, fetched, from);
  return [&session, documents, query](const std::function<void(std::string_view)>& visit) {
    session.Scan(query, [&](std::string_view row) {
      VisitDigest(row, documents, visit);
      return true;
    });
  };
}

std::unique_ptr<HashedTable> HashedTable::On(mysql::RowSession& session, snapshot::KeyedTable table,
                                             std::vector<ComparedColumn> columns) {
  return std::make_unique<SqlHashedTable>(session, std::move(table), std::move(columns));
}

}  // namespace millrace::verify
