#pragma once

#include <cstdint>
#include <string>

#include "proto/snapshot.h"

namespace millrace {

// Subscription holds what a consumer asks for when it subscribes.
struct Subscription {
  std::string filter;
  // A transaction that was acknowledged in part is sent again from its start.
  bool whole_transactions = false;
  // Entries carry all that a copy needs to be exact; proto/exact.h has the names.
  bool exact = false;
  // With `exact`: the consumer keeps whole tables, so the server resends a table whenever the
  // binlog does not show how it has changed.
  bool copy = false;
  // With `copy`: the consumer has applied changes before, so it must not be given a fresh start.
  bool resumes = false;
};

// The answer to a subscription.
struct Subscribed {
  bool has_cursor = true;  // False if `resumes` found no cursor; nothing is subscribed then.
  FilterText filter;
  std::string receipt;  // See Cursor::receipt.
};

// Demand says how much must be buffered before a waiting get is answered.
struct Demand {
  int32_t fetch_size = 0;
  bool eager = false;  // A complete transaction is enough.
};

}  // namespace millrace
