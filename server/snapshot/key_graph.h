#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "server/source/foreign_key.h"

namespace millrace::snapshot {

// KeyGraph holds a source's foreign keys, and works out where a change cascades to. It is a plain
// value that does no I/O. The caller folds the case of names.
class KeyGraph {
 public:
  using Columns = std::set<std::string>;
  // The columns that an update changes; unset for a delete.
  using Change = std::optional<Columns>;

  // What a change may do to the rows of one table.
  struct Impact {
    Columns nulled;
    Columns rekeyed;          // They take the parent's new values.
    bool passes_gap = false;  // Some path to the table has a key for which IsGap is true.
  };
  // Whether a copy cannot cascade along this key, though the source does. With `is_first`, the
  // parent's change is the logged one; otherwise it is itself the result of a cascade.
  using IsGap = std::function<bool(const source::ForeignKey& key, bool is_first)>;

  void Add(const source::ForeignKey& key);
  void Add(const KeyGraph& other);
  void AddUnique(const tsdb::TableName& table, const std::string& column);

  const std::set<source::ForeignKey>& From(const tsdb::TableName& parent) const;
  std::vector<source::ForeignKey> Of(const tsdb::TableName& child) const;
  Columns Referenced(const tsdb::TableName& parent) const;  // By keys that cascade.
  bool HasUnique(const tsdb::TableName& table, const Columns& columns) const;

  std::map<tsdb::TableName, Impact> Follow(const tsdb::TableName& table, const Change& change,
                                           const IsGap& is_gap) const;
  // Returns the table's parents, their parents, and so on. In a cycle, that includes the table.
  std::set<tsdb::TableName> Ancestors(const tsdb::TableName& table, bool only_cascading) const;

 private:
  std::map<tsdb::TableName, std::set<source::ForeignKey>> by_parent_;
  std::map<tsdb::TableName, std::set<source::ForeignKey>> by_child_;
  std::set<std::pair<tsdb::TableName, std::string>> unique_;
};

}  // namespace millrace::snapshot
