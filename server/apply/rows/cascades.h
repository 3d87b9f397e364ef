#pragma once

#include <set>

#include "server/apply/mapping.h"
#include "server/apply/rows/literals.h"
#include "server/apply/snapshot_role.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// Whether it stands for a change of a parent outside the filter, and not for a row to write.
inline bool IsOutsideCascade(const client::Change& change) {
  return change.operation() != client::Operation::kInsert &&
         change.entry().Prop(exact::kOnlyCascades);
}

// Does what the source's foreign keys did about its logged changes, by the keys that the target's
// tables declare. The target cannot do it itself: a parent's row or table may be missing there, and
// it would reach tables outside the filter. For one transaction, with foreign_key_checks off.
class Cascades {
 public:
  struct Session {
    std::function<void(std::string_view statement)> write;  // It may be queued.
    std::function<std::vector<mysql::SqlConnection::Row>(const std::string& query)> read;
    Quoter quote;
    bool allows_triggers = false;
  };

  // The references must outlive it.
  Cascades(const Mapping& mapping, Catalog& catalog, Session session)
      : mapping_(mapping), catalog_(catalog), session_(std::move(session)) {}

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
  const Session session_;
  tsdb::TableName source_;        // Of the latest delete or update.
  std::vector<ForeignKey> keys_;  // Those that cascade from it.
  std::vector<Effect> effects_;
  bool is_loading_ = false;
  std::vector<uint64_t> updating_;  // The tables whose updates are being passed on.
};

}  // namespace millrace::apply
