#pragma once

#include <cstdint>
#include <string>

#include "proto/snapshot.h"

namespace millrace {

struct Subscription {
  std::string filter;
  // Reading goes on at the start of a transaction that was acknowledged in part.
  bool whole_transactions = false;
  // Entries carry all that a copy needs to be exact; proto/exact.h has the names.
  bool exact = false;
  // With `exact`: the consumer keeps whole tables, so the server loads what changes cannot tell.
  bool copy = false;
  // With `copy`: the consumer has applied changes before, so it must not be given a fresh start.
  bool resumes = false;
};

// The answer to a subscription.
struct Subscribed {
  bool has_cursor = true;  // False if one that resumes is not known. Nothing is subscribed then.
  FilterText filter;
  std::string receipt;  // See Cursor::receipt.
};

// What a waiting get waits for.
struct Demand {
  int32_t fetch_size = 0;
  bool eager = false;  // A complete transaction is enough.
};

}  // namespace millrace
