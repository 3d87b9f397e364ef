#pragma once

#include <set>

#include "server/apply/rows/row_writer.h"

namespace millrace::apply {

// Does what the source's foreign keys did about its logged changes, by the keys that the target's
// tables declare. The target cannot do it itself: a parent's row or table may be missing there, and
// it would reach tables outside the filter. For one transaction, with foreign_key_checks off.
class Cascades {
 public:
  // The references must outlive it.
  Cascades(const Mapping& mapping, Catalog& catalog, RowWriter& writer, bool allows_triggers)
      : mapping_(mapping), catalog_(catalog), writer_(writer), allows_triggers_(allows_triggers) {}

  // Call the first before a row's change is written or left out, and the second after that.
  void Prepare(const client::Change& change);
  void Finish();

 private:
  using Assignments = std::map<std::string, std::string>;  // Literals, by folded column name.
  using Tuple = std::vector<std::string>;                  // Literals.

  // What one key makes of the rows that refer to some values.
  struct Effect {
    ForeignKey key;
    std::shared_ptr<const TargetTable> child;
    std::optional<Assignments> assignments;  // None if they are deleted.
    std::set<Tuple> values;
  };

  void PrepareLogged(const client::Change& change);
  std::set<Tuple> ReadReferenced(const client::Change& change, const ForeignKey& key);
  std::optional<Effect> EffectOf(const ForeignKey& key, const std::optional<Assignments>& parent);
  void Run(const Effect& effect);
  void Change(const TargetTable& table, const std::string& condition,
              const std::optional<Assignments>& assignments);
  const client::Column* Find(std::span<const client::Column> image, const std::string& name) const;

  const Mapping& mapping_;
  Catalog& catalog_;
  RowWriter& writer_;
  const bool allows_triggers_;
  tsdb::TableName source_;        // Of the latest delete or update.
  std::vector<ForeignKey> keys_;  // Those that cascade from it.
  std::vector<Effect> effects_;
  bool is_loading_ = false;
  std::vector<uint64_t> updating_;  // The tables whose updates are being passed on.
};

}  // namespace millrace::apply
