#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/apply/mapping.h"
#include "server/config/settings.h"
#include "server/filter/table_filter.h"
#include "server/output/output.h"

// These functions keep a mysql output from writing where it must not. They take settings with
// `copy`. Those that take the target ask it, and throw its errors too.
namespace millrace::output {

std::vector<std::string> RulesOf(std::string_view map);  // For an apply::Mapping.
filter::TableFilter FilterOf(const FilterText& text);

// Throws kRefused if the output is new to a target that `millrace apply` has been copying this
// destination to, and has no clientId. It would load the tables again, and keep deleted rows.
void RequireNoOtherApplier(const std::string& destination, const config::OutputSettings& settings,
                           const config::MysqlSettings& target,
                           const std::function<bool(int16_t client_id)>& is_output);

// Throws kRefused if a changed map is not sound (see map_change.h), or if the target has rows in a
// table of the initial snapshot, unless the output allows that. A snapshot would leave those that
// the source has deleted.
void RequireSoundStart(const config::OutputSettings& settings, const config::MysqlSettings& source,
                       const config::MysqlSettings& target, const CopyStart& start,
                       const std::vector<tsdb::TableName>& tables);

// Throws kRefused if the account may not even read its records, or the databases of these tables.
void RequireAccess(const config::OutputSettings& settings, const config::MysqlSettings& target,
                   const std::vector<tsdb::TableName>& tables);

}  // namespace millrace::output
