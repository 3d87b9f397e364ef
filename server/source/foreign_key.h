#pragma once

#include <string>
#include <vector>

#include "tsdb/statement.h"

namespace millrace::source {

// ForeignKey describes one constraint, and what a change of the parent does to the child.
struct ForeignKey {
  enum class Action { kRestrict, kCascade, kSetNull };

  tsdb::TableName child;
  tsdb::TableName parent;
  std::vector<std::string> child_columns;
  std::vector<std::string> parent_columns;
  Action on_update = Action::kRestrict;
  Action on_delete = Action::kRestrict;

  bool cascades() const { return on_update != Action::kRestrict || on_delete != Action::kRestrict; }
  auto operator<=>(const ForeignKey&) const = default;
};

// Whether a server of this version logs the rows that a cascade changes.
constexpr bool LogsCascades(uint32_t server_version) {
  return !tsdb::IsMariaDb(server_version) && server_version >= 90600;
}

// KeyClauses holds what the text of a DDL statement says about keys.
struct KeyClauses {
  std::vector<ForeignKey> foreign_keys;      // The ones that the statement declares.
  std::vector<std::string> unique_columns;   // Reliable only for the text of SHOW CREATE TABLE.
  std::vector<std::string> renamed_columns;  // Both the old and the new names.
  bool drops_constraint = false;
  bool adds_unique = false;

  // `table` is the one that is created or altered. Throws kInvalid if the text cannot be parsed.
  static KeyClauses Of(const tsdb::Statement& statement, const tsdb::TableName& table);
};

}  // namespace millrace::source
