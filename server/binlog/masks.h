#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/rows/mask.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// A destination's masked columns. A name that a masked column has ever had stays masked, so streams
// at different places can share one set. Names are "schema.table:column", with their case folded.
// Any thread may call.
class Masks {
 public:
  using Heirs =
      std::map<std::string, std::set<std::string>>;  // The configured names, by a later one.

  // Takes "schema.table:a=null/b=hash/c=prefix(3),schema.other:d=null". Throws kInvalid.
  Masks(std::string_view rules, const std::string& secret);

  bool empty() const { return rules_.empty(); }
  static std::string NameOf(const tsdb::TableName& table, std::string_view column);
  std::optional<rows::Mask> Of(const tsdb::TableName& table, std::string_view column) const;
  bool Concerns(const tsdb::TableName& table) const;
  // The configured names that are none of `names`, and that no heir among those stands for.
  std::vector<std::string> Unmatched(const std::set<std::string>& names) const;

  // Passes masks on to the names that the statement gives their columns and tables.
  void Follow(const tsdb::Statement& statement);
  Heirs heirs() const;
  void Adopt(const Heirs& heirs);

 private:
  void CopyTable(const tsdb::TableName& from, const tsdb::TableName& to);
  void Merge(const Heirs& heirs);

  std::map<std::string, rows::Mask> rules_;
  mutable std::mutex mutex_;
  Heirs heirs_;  // Each configured name is its own too.
};

}  // namespace millrace::binlog
