#pragma once

#include "server/apply/mapping.h"
#include "server/verify/hashed_table.h"

namespace millrace::verify {

// A table and its copy. If the source has a key, a packed one of either serves for both.
struct TablePair {
  HashedTable source;
  HashedTable target;
  std::vector<std::string> columns;  // The source's names of those that are compared.
  std::vector<std::string> lacking;  // The target's names of those that it should have too.
  // Of a system-versioned table and its copy. The members above have the current rows.
  std::optional<std::pair<RowDigests, RowDigests>> history;

  // Throws kRefused, with the reason, if the two cannot be compared.
  static TablePair Of(mysql::RowSession& source, mysql::RowSession& target,
                      const tsdb::TableName& name, const apply::Mapping& mapping);

  std::vector<std::string> KeyColumns() const;
  std::vector<std::string> KeyText(std::string_view packed_key) const;
};

}  // namespace millrace::verify
