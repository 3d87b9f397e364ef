#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "server/source/foreign_key.h"

namespace millrace::snapshot {

// A source's foreign keys, and where they can take a change. Names are as the caller folds them.
// No I/O.
class KeyGraph {
 public:
  using Columns = std::set<std::string>;
  // The columns that an update changes; none for a delete.
  using Change = std::optional<Columns>;

  // What a change may do to the rows of one table.
  struct Impact {
    Columns nulled;
    Columns rekeyed;          // They take the parent's new values.
    bool passes_gap = false;  // On some way to it.
  };
  // Whether a copy cannot follow this key, though the source does. With `is_first` its parent's
  // change is the logged one; else it is a cascade itself.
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
  // Its parents, theirs, and so on. In a cycle it is among them.
  std::set<tsdb::TableName> Ancestors(const tsdb::TableName& table, bool only_cascading) const;

 private:
  std::map<tsdb::TableName, std::set<source::ForeignKey>> by_parent_;
  std::map<tsdb::TableName, std::set<source::ForeignKey>> by_child_;
  std::set<std::pair<tsdb::TableName, std::string>> unique_;
};

}  // namespace millrace::snapshot
