#include "server/source/session_zones.h"

#include <algorithm>
#include <set>

#include "server/source/live_schema.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

namespace millrace::source {
namespace {

std::string OffsetSql(const std::string& zone, std::string_view unix_time) {
  const std::string time =
      fmt::format("TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {} SECOND", unix_time);
  return fmt::format("TIMESTAMPDIFF(MINUTE, {0}, CONVERT_TZ({0}, '+00:00', {1}))", time,
                     QuoteText(zone));
}

// The query samples the zone's offset on every 24th day that a TIMESTAMP can hold.
std::string CountOffsetsSql(const std::string& zone) {
  std::string digits = "SELECT 0 AS n";
  for (int digit = 1; digit < 10; ++digit) digits += fmt::format(" UNION ALL SELECT {}", digit);
  return fmt::format("SELECT COUNT(DISTINCT {0}) FROM ({1}) a, ({1}) b, ({1}) c",
                     OffsetSql(zone, "(1 + a.n * 100 + b.n * 10 + c.n) * 24 * 86400"), digits);
}

// A time that ends in an offset of its own is not local.
bool MayBeLocalTime(std::string_view text) {
  constexpr size_t kShortest = 6;
  return text.size() >= kShortest &&
         text.find_first_not_of("0123456789-/:. T") == std::string_view::npos &&
         text.find('-', std::min(text.find(':'), text.size())) == std::string_view::npos;
}

std::string LocalTimes(Source& source, const tsdb::Statement& statement, const std::string& zone,
                       const std::string& offset) {
  std::set<std::string> literals;
  for (tsdb::Tokens in(statement); !in.AtEnd();) {
    const tsdb::Token token = in.Take();
    if (token.kind != tsdb::TokenKind::kName && MayBeLocalTime(token.text))
      literals.insert(token.text);
  }
  if (literals.empty()) return "";
  // A literal that is not a time gives NULL, which CONCAT_WS leaves out.
  std::string query = "CONCAT_WS(','";
  for (const std::string& literal : literals) {
    query += fmt::format(", CONCAT('{0}=', REPLACE(CONVERT_TZ('{0}', {1}, '{2}'), '.000000', ''))",
                         literal, QuoteText(zone), offset);
  }
  return source.sql().Value(query + ")");
}

}  // namespace

std::optional<SessionZones::Offset> SessionZones::OffsetFor(const std::string& zone,
                                                            const tsdb::Statement& statement,
                                                            uint32_t time,
                                                            const Connector& connect) {
  if (zone.empty() || zone[0] == '+' || zone[0] == '-') return std::nullopt;
  if (const auto found = constant_.find(zone); found != constant_.end()) return found->second;
  const std::unique_ptr<Source> source = connect();
  const mysql::SqlConnection::Row row =
      source->sql()
          .Query(fmt::format("SELECT {}, ({})", OffsetSql(zone, std::to_string(time)),
                             CountOffsetsSql(zone)))
          .at(0);
  const std::optional<int> minutes = ParseNumber<int>(row.at(0));
  if (!minutes) return std::nullopt;
  Offset offset{.text = fmt::format("{}{:02}:{:02}", *minutes < 0 ? '-' : '+',
                                    std::abs(*minutes) / 60, std::abs(*minutes) % 60),
                .varies = row.at(1) != "1"};
  if (!offset.varies) return constant_[zone] = offset;
  offset.local_times = LocalTimes(*source, statement, zone, offset.text);
  return offset;
}

bool ConvertsByZone(const tsdb::Statement& statement, const tsdb::Table& table) {
  const auto is_instant = [](const tsdb::Column& column) {
    return column.type == tsdb::ColumnType::kTimestamp;
  };
  const std::string sql = ToLower(statement.sql);
  const bool has_unix_times = sql.find("unix_timestamp") != std::string::npos ||
                              sql.find("from_unixtime") != std::string::npos;
  const auto computes_by_zone = [&](const tsdb::Column& column) {
    return std::ranges::any_of(column.inputs, [&](const std::string& name) {
      const tsdb::Column* input = FindColumn(table, name);
      return input != nullptr && (has_unix_times || is_instant(*input) || is_instant(column));
    });
  };
  for (const tsdb::ColumnClause& clause : tsdb::Parse(statement).change.columns) {
    const tsdb::Column& column = clause.definition.column;
    const tsdb::Column* old = FindColumn(table, clause.old_name);
    if (!table.known() || computes_by_zone(column) ||
        (old != nullptr && is_instant(*old) != is_instant(column)))
      return true;
  }
  // An ALTER that rebuilds the table computes its generated columns again.
  return std::ranges::any_of(table.columns, [&](const tsdb::Column& column) {
    return column.is_generated && computes_by_zone(column);
  });
}

}  // namespace millrace::source
