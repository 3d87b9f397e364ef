#pragma once

#include <map>

#include "client/change.h"
#include "server/apply/catalog.h"
#include "server/apply/load_role.h"
#include "server/apply/mapping.h"

namespace millrace::apply {

// A row's change in the target's terms. It lasts until the next Bind.
struct BoundRow {
  const client::Change* change = nullptr;
  LoadRole role = LoadRole::kNone;
  std::shared_ptr<const TargetTable>
      table;  // Null, with no images, if a load has yet to create it.
  // By the target's columns; null where the image has none.
  std::vector<const client::Column*> before;
  std::vector<const client::Column*> after;

  client::Operation operation() const { return change->operation(); }
  // The value once the change is made, as far as the images tell.
  const client::Column* Latest(size_t column) const {
    return after[column] != nullptr ? after[column] : before[column];
  }
  bool Changes(size_t column) const { return after[column] != nullptr && after[column]->updated; }
  // For errors: the table, a digest of the key, and the position. It holds no value.
  std::string Describe() const;
};

// Whether changes of that database are not for a target: the server's own, and apply records.
bool IsPassedOver(std::string_view database);

// Matches rows with the target's tables by name. For one thread, and for one stretch without DDL.
class Binder {
 public:
  // The references must outlive it.
  Binder(const Mapping& mapping, Catalog& catalog) : mapping_(mapping), catalog_(catalog) {}

  // Throws kRefused if the target lacks a column, or a table that is not about to be loaded.
  const BoundRow& Bind(const client::Change& change);

 private:
  struct Slot {
    std::string name;
    std::optional<size_t> column;  // None if it is left out.
  };
  struct Plan {
    tsdb::TableName source;
    std::shared_ptr<const TargetTable> table;
    std::vector<Slot> slots;  // By the source's index.
    bool is_awaited = false;  // It is missing, and a load is going to create it.
  };

  Plan& PlanOf(const client::Change& change);
  void Fill(Plan& plan, std::span<const client::Column> image,
            std::vector<const client::Column*>& out) const;

  const Mapping& mapping_;
  Catalog& catalog_;
  std::map<tsdb::TableName, Plan> plans_;
  Plan* last_ = nullptr;
  BoundRow row_;
};

}  // namespace millrace::apply
