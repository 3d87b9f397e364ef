#pragma once

#include <algorithm>
#include <map>

#include "client/change.h"
#include "server/apply/mapping.h"
#include "server/apply/source_entry.h"
#include "server/apply/target/catalog.h"

namespace millrace::apply {

// An Image holds a row's values, indexed by target column. A value that the entry lacks is null.
using Image = std::vector<const client::Column*>;

inline bool HasAll(const Image& image, std::span<const size_t> columns) {
  return std::ranges::none_of(columns,
                              [&image](size_t column) { return image[column] == nullptr; });
}

// A BoundRow is a row change, matched to the target's columns. It is valid until the next Bind.
struct BoundRow {
  const client::Change* change = nullptr;
  SnapshotRole role = SnapshotRole::kNone;
  // Null, with no valid images, if a snapshot has yet to create the table.
  std::shared_ptr<const TargetTable> table;
  Image before;
  Image after;
  std::span<const size_t> session_columns;  // The table's, without those that --map leaves out.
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
  // Describes the row for errors: its table, a digest of its key, and its position, but no value.
  std::string Describe() const;
};

[[noreturn]] void FailWithoutTable(const tsdb::TableName& table, const client::Change& change);

// Binder matches rows with the target's tables and columns by name. It caches what it finds, so it
// must not be kept across DDL. It belongs to the one thread that creates it.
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
    std::string replacement;  // The value of exact::kReplacement that the plan was made for.
    bool is_awaited = false;  // The table is missing, and a snapshot will create it.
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
