#pragma once

#include <set>

#include "client/unit.h"
#include "server/apply/rows/binder.h"

namespace millrace::apply {

// Conflicts finds what each transaction locks on the target, so that the consumer can run unrelated
// ones in parallel. The locks are the values of unique and foreign keys, compared by the target's
// collations. The Applier owns it, and one thread calls it. A transaction that does not fit the
// target is marked to run alone; only a failed query of the target throws.
class Conflicts {
 public:
  // The references must outlive it.
  Conflicts(const config::MysqlSettings& target, const Mapping& mapping, Catalog& catalog)
      : mapping_(mapping), catalog_(catalog), session_(target) {}

  std::vector<client::WriteSet> Of(std::span<const client::Unit> units);

 private:
  // A lock whose hash still lacks the collation weights of some texts.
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
  // Tables whose last row was an overwrite during a snapshot.
  std::set<uint64_t> loading_;
  std::vector<Pending> pending_;
  std::map<Text, size_t> texts_;
};

}  // namespace millrace::apply
