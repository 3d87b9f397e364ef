#pragma once

#include "proto/bad_row.h"
#include "server/admin/admin_context.h"

// These operations deal with the rows that an output cannot take. They throw NotFound for an
// unknown output or id.
namespace millrace::admin {

struct ListedRow {
  std::string id;
  BadRow row;
  int64_t time = 0;
  bool is_retrying = false;
};

struct BadRows {
  std::optional<ListedRow> blocking;
  std::vector<ListedRow> set_aside;
};

// The row that has blocked an output stays stored, so `is_blocked` tells whether it still counts.
BadRows ListBadRows(AdminContext& context, const std::string& output, bool is_blocked);

// Lets the output go on without its blocking row. Throws kRefused if the list is full.
ListedRow SetRowAside(AdminContext& context, const std::string& output, const std::string& id);

// Takes a row off the list, so that the output lacks it for good.
ListedRow DiscardRow(AdminContext& context, const std::string& output, const std::string& id);

// Has the rows that are set aside read from the source and sent again. Returns how many those are,
// without the ones that are being sent already.
size_t RetryRows(AdminContext& context, const std::string& output);

}  // namespace millrace::admin
