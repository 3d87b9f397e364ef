#pragma once

#include <nlohmann/json.hpp>

#include "coordinator/destination_record.h"

// These functions convert the parts of a record that meta.dat and ZooKeeper store alike. Reading
// throws an Error or the JSON library's exceptions, which the caller gives to FailToRead.

namespace millrace::coordinator {

using Json = nlohmann::json;

// A record without its consumers. `source` is the address to write into its start cursor.
nlohmann::json StateToJson(const DestinationRecord& record, const SourceAddress& source);
DestinationRecord StateFromJson(const nlohmann::json& json);

// The members that the first release does not know: outputs, the pause and the revision. It gives
// null if all have their defaults.
nlohmann::json OutputsToJson(const DestinationRecord& record);
void OutputsFromJson(const nlohmann::json& json, DestinationRecord& record);

// A consumer without its filter and cursor.
nlohmann::json SubscriptionToJson(const ConsumerRecord& consumer);
ConsumerRecord SubscriptionFromJson(const nlohmann::json& json);

nlohmann::json SummaryToJson(const SnapshotSummary& summary);

// Compact text. It never fails: bytes that are not UTF-8 are replaced.
std::string JsonText(const nlohmann::json& json);

// Reports a `failure` to read the stored `place`. It throws kRefused if a later release wrote the
// data, and otherwise kCorrupt with the advice `way_out`.
[[noreturn]] void FailToRead(const std::exception& failure, const std::string& place,
                             std::string_view way_out);

}  // namespace millrace::coordinator
