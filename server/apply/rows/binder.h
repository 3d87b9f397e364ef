#pragma once

#include <algorithm>
#include <map>

#include "client/change.h"
#include "server/apply/mapping.h"
#include "server/apply/source_entry.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// By the target's columns; null where the image has none.
using Image = std::vector<const client::Column*>;

inline bool HasAll(const Image& image, std::span<const size_t> columns) {
  return std::ranges::none_of(columns,
                              [&image](size_t column) { return image[column] == nullptr; });
}

// A row's change in the target's terms. It lasts until the next Bind.
struct BoundRow {
  const client::Change* change = nullptr;
  SnapshotRole role = SnapshotRole::kNone;
  std::shared_ptr<const TargetTable>
      table;  // Null, with no images, if a load has yet to create it.
  Image before;
  Image after;
  std::span<const size_t> session_columns;  // Those of the table that --map does not leave out.
  bool follows_delete = false;  // An earlier change of its source transaction is a delete.

  Operation operation() const { return change->operation(); }
  // The value once the change is made, as far as the images tell.
  const client::Column* Latest(size_t column) const {
    return after[column] != nullptr ? after[column] : before[column];
  }
  bool Changes(size_t column) const { return after[column] != nullptr && after[column]->updated; }
  bool ChangesAny(std::span<const size_t> columns) const {
    return std::ranges::any_of(columns, [this](size_t column) { return Changes(column); });
  }
  // For errors: the table, a digest of the key, and the position. It holds no value.
  std::string Describe() const;
};

[[noreturn]] void FailWithoutTable(const tsdb::TableName& table, const client::Change& change);

// Matches rows with the target's tables by name. For one thread, and for one stretch without DDL.
class Binder {
 public:
  // The references must outlive it. See MemoryTables for `refills_memory`.
  Binder(const Mapping& mapping, Catalog& catalog, bool refills_memory = false)
      : mapping_(mapping), catalog_(catalog), refills_memory_(refills_memory) {}

  // Throws kRefused if the target lacks a column, or a table that is not about to be loaded.
  const BoundRow& Bind(const client::Change& change, bool follows_delete = false);

 private:
  struct Slot {
    std::string name;
    std::optional<size_t> column;  // None if it is left out.
  };
  struct Plan {
    tsdb::TableName source;
    std::shared_ptr<const TargetTable> table;
    std::vector<Slot> slots;  // By the source's index.
    std::vector<size_t> session_columns;
    std::vector<size_t> stored_session_columns;
    std::string replacement;  // The prop of the rows that it is for.
    bool is_awaited = false;  // It is missing, and a load is going to create it.
  };

  Plan& PlanOf(const client::Change& change);
  void Fill(Plan& plan, std::span<const client::Column> image,
            std::vector<const client::Column*>& out) const;

  const Mapping& mapping_;
  Catalog& catalog_;
  const bool refills_memory_;
  std::map<tsdb::TableName, Plan> plans_;
  Plan* last_ = nullptr;
  BoundRow row_;
};

}  // namespace millrace::apply
