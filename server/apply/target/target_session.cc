#include "server/apply/target/target_session.h"

#include <algorithm>
#include <array>

namespace millrace::apply {
namespace {

// Too many connections; read-only, as before a promotion; a full disk or table.
constexpr std::array kPassingStates = {1040, 1290, 1836, 1021, 1114};
// The messages of these errors quote only names, never row values.
constexpr std::array kWithoutValues = {
    1044, 1045, 1048, 1049, 1054, 1142, 1143, 1146, 1227, 1050, 1051, 1060, 1061, 1091, 1298, 1264,
    1193, 1265, 1290, 1364, 1406, 1451, 1452, 3819, 4025, 1005, 1022, 1031, 1235, 1826, 3822};
constexpr int kNoPartition = 1526;  // Its message has a row value without quotes.

// Gap locks would make workers with disjoint rows wait for each other.
constexpr mysql::SessionOptions kRowsSession{
    .sql_mode = kRowsSqlMode, .utc = true, .read_committed = true, .writes_innodb = true};

// Finds the first quotation mark, skipping apostrophes as in "can't".
size_t FirstQuoteIn(std::string_view text) {
  size_t at = text.find_first_of("'\"");
  while (at != std::string_view::npos && at > 0 && text.substr(at - 1).starts_with("n't "))
    at = text.find_first_of("'\"", at + 1);
  return at;
}

std::string_view AdviceFor(int code) {
  constexpr int kDatabaseDenied = 1044;
  constexpr int kTableDenied = 1142;
  constexpr int kNoDefaultValue = 1364;
  if (code == kNoDefaultValue) return "; a column that only the target has needs a default";
  if (code != kDatabaseDenied && code != kTableDenied) return "";
  return "; check --filter and --map, and that the account has SELECT, INSERT, UPDATE, DELETE, "
         "TRIGGER, CREATE, ALTER, DROP, INDEX and REFERENCES on that database";
}

}  // namespace

bool MayHeal(const mysql::ServerError& error) {
  return error.transient() || std::ranges::count(kPassingStates, error.code()) > 0;
}

Error TargetError(std::string_view context, const mysql::ServerError& error) {
  std::string_view reason = error.reason();
  if (!error.transient() && std::ranges::count(kWithoutValues, error.code()) == 0) {
    const size_t cut =
        error.code() == kNoPartition ? reason.find(" for value") : FirstQuoteIn(reason);
    reason = Trim(reason.substr(0, cut));
  }
  return {MayHeal(error) ? ErrorKind::kUnavailable : ErrorKind::kRefused,
          fmt::format("{}: {}{}", context, reason, AdviceFor(error.code()))};
}

void TargetSession::Use(const Work& work) try {
  std::unique_ptr<mysql::SqlConnection> connection = std::move(connection_);
  if (!connection) {
    connection = mysql::SqlConnection::Open(settings_, kRowsSession, settings_.stop,
                                            mysql::Statements::kMany);
    packet_bytes_ = connection->Execute("SET foreign_key_checks = 0", "@@max_allowed_packet");
    if (on_connect_) on_connect_(*connection);
  }
  work(*connection);
  connection_ = std::move(connection);
} catch (const mysql::ServerError& error) {
  throw TargetError(settings_, error);
}

std::optional<std::vector<SqlRow>> TryQuery(mysql::SqlConnection& sql,
                                            const std::string& query) try {
  return sql.Query(query);
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return std::nullopt;
}

}  // namespace millrace::apply
