#pragma once

#include "coordinator/destination_record.h"
#include "proto/requests.h"
#include "server/config/settings.h"
#include "server/filter/table_filter.h"
#include "tsdb/table.h"

namespace millrace::destination {

// These functions decide about a subscription, and do no I/O. A refusal is kRefused.

// Refuses a new client id beyond the limit, or one whose cursor may have been lost.
void RequireAdmission(const config::DestinationSettings& settings,
                      const coordinator::DestinationRecord& record, int16_t client_id);

// Refuses a filter that picks some of the source's `tables`, but none that the server's allows.
void RefuseUselessFilter(const std::string& destination, const filter::TablePatterns& subscription,
                         const filter::TableFilter& server, std::vector<tsdb::TableName> tables);

// Records the subscription. Returns true if the consumer's buffer no longer fits it.
bool ApplySubscription(const Subscription& subscription, coordinator::ConsumerRecord& consumer);

}  // namespace millrace::destination
