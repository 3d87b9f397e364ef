#include "server/binlog/change_sink.h"

#include <array>

namespace millrace::binlog {

ChangeType TypeOf(rows::RowOperation operation) {
  if (operation == rows::RowOperation::kInsert) return ChangeType::kInsert;
  return operation == rows::RowOperation::kUpdate ? ChangeType::kUpdate : ChangeType::kDelete;
}

std::string_view NameOf(ChangeType type) {
  static constexpr std::array<std::string_view, 11> kNames = {
      "INSERT", "UPDATE",   "DELETE", "CREATE", "ALTER", "ERASE",
      "QUERY",  "TRUNCATE", "RENAME", "CINDEX", "DINDEX"};
  return kNames.at(static_cast<size_t>(type) - 1);
}

}  // namespace millrace::binlog
