#pragma once

#include <set>

#include "server/apply/rows/row_writer.h"

namespace millrace::apply {

// Cascades repeats the foreign key cascades that the source ran without logging them, by the keys
// that the target's tables declare. The target cannot run them itself: a parent's row or table may
// be missing there, and it would reach tables outside the filter. A TransactionWriter owns it, on
// one worker, with foreign_key_checks off. It throws kRefused for a cascade that it cannot repeat.
class Cascades {
 public:
  // The references must outlive it.
  Cascades(const Mapping& mapping, Catalog& catalog, RowWriter& writer, bool allows_triggers)
      : mapping_(mapping), catalog_(catalog), writer_(writer), allows_triggers_(allows_triggers) {}

  // Call Prepare before a row's change is written or left out, and Finish afterwards.
  void Prepare(const client::Change& change);
  void Finish();

 private:
  using Assignments = std::map<std::string, std::string>;  // Literals, by folded column name.
  using Tuple = std::vector<std::string>;                  // Literals.

  // An Effect is what one foreign key does to the child rows that refer to `values`.
  struct Effect {
    ForeignKey key;
    std::shared_ptr<const TargetTable> child;
    std::optional<Assignments> assignments;  // None if the rows are deleted.
    std::set<Tuple> values;
  };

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
  tsdb::TableName source_;        // The table of the latest delete or update.
  std::vector<ForeignKey> keys_;  // The keys that cascade from that table.
  std::vector<Effect> effects_;
  bool is_loading_ = false;
  std::vector<uint64_t> updating_;  // The tables whose updates are cascading now.
};

}  // namespace millrace::apply
