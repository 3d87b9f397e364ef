#pragma once

#include <nlohmann/json.hpp>

#include "coordinator/destination_record.h"

// What meta.dat and ZooKeeper store alike.

namespace millrace::coordinator {

using Json = nlohmann::json;

// All of a record but its consumers. `source` is the one that cursors name.
nlohmann::json StateToJson(const DestinationRecord& record, const SourceAddress& source);
DestinationRecord StateFromJson(const nlohmann::json& json);

// All of a consumer but its filter and cursor.
nlohmann::json SubscriptionToJson(const ConsumerRecord& consumer);
ConsumerRecord SubscriptionFromJson(const nlohmann::json& json);

nlohmann::json SummaryToJson(const SnapshotSummary& load);

// Compact, and total: bytes that are not UTF-8 are replaced.
std::string JsonText(const nlohmann::json& json);

// Within a handler: throws what a failure to read the stored `place` means for an operator.
[[noreturn]] void FailToRead(const std::string& place, std::string_view way_out);

}  // namespace millrace::coordinator
