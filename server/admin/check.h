#pragma once

#include <functional>
#include <string>

#include "server/admin/stores.h"
#include "server/config/configuration.h"
#include "tsdb/table.h"

namespace millrace::admin {

// A Finding is one line of a check's report.
struct Finding {
  // cli/check.cc has a prefix for each, in this order.
  enum class Kind {
    kServer,       // What follows is about canal.properties. It has no text.
    kDestination,  // What follows is about the destination that the text names.
    kSetting,      // A key, its value and its origin.
    kOk,
    kWarning,
    kFailure,
  };

  Kind kind;
  std::string text;
};

// Checks a conf folder against its stores, sources and brokers. It reports each finding as it is
// made, since a server may be slow to answer. A failed check is a finding, and does not throw.
// Returns how many have failed.
size_t Check(const config::Configuration& configuration,
             const std::function<void(const Finding&)>& on_finding);

// The same for one destination, whose settings need not be stored anywhere.
size_t Check(Stores& stores, const config::Loaded<config::DestinationSettings>& loaded,
             const std::function<void(const Finding&)>& on_finding);
// The same for only one of its outputs.
size_t CheckOutput(Stores& stores, const config::DestinationSettings& settings,
                   const std::string& output,
                   const std::function<void(const Finding&)>& on_finding);

struct SourceTable {
  tsdb::TableName name;
  uint64_t rows = 0;  // The source's estimate.
  bool is_delivered = false;
};

// The tables to choose from: those that the account can see, without MySQL's and our own.
std::vector<SourceTable> ListSourceTables(const config::DestinationSettings& settings,
                                          const coordinator::DestinationRecord& record);

// Those of `all` that the output gets.
std::vector<tsdb::TableName> TablesOf(const config::OutputSettings& output,
                                      const std::vector<SourceTable>& all);

}  // namespace millrace::admin
