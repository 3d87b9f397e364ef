#pragma once

#include "base/error.h"
#include "server/mysql/server_error.h"

namespace millrace::apply {

// RowRefused is the Error for a fault of one row, which says nothing about the others of its table.
// Only such a row may be set aside.
struct RowRefused : Error {
  explicit RowRefused(const std::string& why) : RowRefused("", why) {}
  RowRefused(const std::string& context, const std::string& why)
      : Error(ErrorKind::kRefused, context + why), reason(why) {}

  std::string reason;
};

// Whether the target gives this error for the values of the row that a statement writes.
bool IsAboutValues(const mysql::ServerError& error);

}  // namespace millrace::apply
