#pragma once

#include <set>

#include "client/unit.h"
#include "server/apply/rows/binder.h"

namespace millrace::apply {

// Finds what transactions lock on the target: the values of its unique and foreign keys, equal as
// its collations have them. For one thread.
class Conflicts {
 public:
  // The references must outlive it.
  Conflicts(const config::MysqlSettings& target, const Mapping& mapping, Catalog& catalog)
      : mapping_(mapping), catalog_(catalog), session_(target) {}

  std::vector<client::WriteSet> Of(std::span<const client::Unit> units);

 private:
  // A lock whose key still lacks the weights of some texts.
  struct Pending {
    client::WriteSet* set;
    client::Lock lock;
    std::vector<size_t> texts;
  };
  struct Text {
    std::string collation;
    std::string charset;
    std::string value;
    size_t prefix;
    bool is_literal;  // The value is SQL already.

    auto operator<=>(const Text&) const = default;
  };

  void AddChange(const BoundRow& row, client::WriteSet& set);
  void AddRow(const BoundRow& row, client::WriteSet& set);
  void AddValue(const BoundRow& row, const TargetKey& key, bool latest, client::WriteSet& set);
  std::vector<std::string> QueryWeights();

  const Mapping& mapping_;
  Catalog& catalog_;
  TargetSession session_;
  std::set<uint64_t>
      loading_;  // Tables whose latest row was written in place of whatever was there.
  std::vector<Pending> pending_;
  std::map<Text, size_t> texts_;
};

}  // namespace millrace::apply
