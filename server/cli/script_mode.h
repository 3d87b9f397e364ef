#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tsdb/statement.h"

namespace millrace::cli {

// Follows the sql_mode through the SET statements of a script. A dump keeps the old mode in a user
// variable, sets its own, and puts the old one back.
class ScriptMode {
 public:
  // Takes any statement. Throws kInvalid if a quote or comment in a SET is not closed.
  void Follow(const tsdb::Statement& statement);

  uint64_t bits() const;  // Those of tsdb/sql_mode.h.

 private:
  std::map<std::string, uint64_t> variables_;  // By name, such as "sql_mode" and "@old".
};

}  // namespace millrace::cli
