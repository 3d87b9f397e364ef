#pragma once

#include <optional>

#include "server/apply/mapping.h"
#include "server/apply/records/applied_set.h"
#include "server/apply/target/target_table.h"

// These functions create and read the tables of millrace_apply, which docs/apply.md describes. They
// throw ServerError, or kCorrupt for a damaged row.
//
// A consumer has one record, named DESTINATION/CLIENT_ID. An applier that chose its own client id
// is also listed under DESTINATION alone, so that it finds that id again. In format 1, that second
// name had a record of its own.
namespace millrace::apply {

inline constexpr std::string_view kLoadOrigin = "snapshot:";

// DdlState is a statement's state in millrace_apply.statements. A new statement has no row yet.
enum class DdlState : uint8_t { kNew, kWaiting, kApproved, kSkipped, kStarted, kDone };

constexpr auto NamesOf(DdlState /*unused*/) {
  return std::array{"", "waiting", "approved", "skipped", "started", "done"};
}

// An ApplierName is a row of millrace_apply.appliers.
struct ApplierName {
  std::string name;
  std::string destination;
  int16_t client_id = 0;
  int format = 0;

  std::string record() const;
};

std::string RecordName(std::string_view destination, int16_t client_id);
bool HasRecordTable(tsdb::SqlSession& sql, std::string_view table);
// Empty if the target has no records.
std::vector<ApplierName> ReadApplierNames(mysql::SqlConnection& sql);
void RequireKnownFormat(const ApplierName& applier);  // Throws kRefused for a later format.

// `names` is a list of SQL literals.
std::vector<Range> ReadRanges(mysql::SqlConnection& sql, const std::string& names);

// Creates the consumer's record, or migrates it from format 1, and returns the client id. Without
// `client_id`, the first call for a destination chooses an id, and later calls return the same.
int16_t OpenRecord(mysql::SqlConnection& sql, const std::string& destination,
                   std::optional<int16_t> client_id);

}  // namespace millrace::apply
