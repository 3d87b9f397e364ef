#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "server/source/source.h"
#include "tsdb/schema.h"

namespace millrace::source {

// DatabaseCollations tracks each database's default collation, which the binlog does not give with
// a CREATE TABLE. It starts from the source's values, and then follows the stream's DDL. A DDL
// context owns it, on the stream's thread. Only IsCertain connects, and fails as Source does.
class DatabaseCollations {
 public:
  // `by_database` is what the source showed before its binlog reached `read_at`.
  DatabaseCollations(const std::map<std::string, std::string>& by_database, Position read_at,
                     bool fold_names);

  // Applies a CREATE, ALTER or DROP DATABASE that ran with the variables in `session`.
  void Follow(const tsdb::Statement& statement, std::map<std::string, std::string> session);

  // Returns a collation's name or id, or "" if unknown. Unless IsCertain, it may be too new.
  std::string Of(const std::string& database) const;
  // Returns false if DDL between `position` and `read_at` has changed the collation.
  bool IsCertain(const std::string& database, const Position& position, const Connector& connect);
  // Returns another database whose name differs only in case, or "".
  std::string NamesakeOf(const std::string& database) const;

 private:
  const tsdb::Schema names_;  // Used only to fold names.
  std::map<std::string, std::string> collations_;
  Position read_at_;
  std::set<std::string> followed_;                // The databases whose value came from DDL.
  std::optional<std::set<std::string>> changed_;  // Those altered before `read_at_`; found lazily.
};

}  // namespace millrace::source
