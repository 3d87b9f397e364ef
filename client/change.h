#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "client/column.h"

namespace millrace::client {

enum class Operation {
  kInsert,
  kUpdate,
  kDelete,
  kDdl,
  kStatement,  // Changes rows, and was logged as text.
};

// Entry is one of Canal's entries, parsed except for its rows. It borrows the bytes that it parses.
struct Entry {
  enum class Kind { kBegin, kRows, kSql, kEnd, kOther };

  // Throws kCorrupt.
  static Entry Parse(std::string_view bytes);
  std::optional<std::string_view> Prop(std::string_view key) const;
  std::vector<std::pair<std::string_view, std::string_view>> Props() const;

  Kind kind = Kind::kOther;
  Operation operation = Operation::kInsert;  // Only for kRows and kSql.
  std::string_view database;
  std::string_view table;
  std::string_view file;
  uint64_t offset = 0;
  int64_t time_ms = 0;
  std::string_view sql;
  std::string_view default_database;
  std::string_view header;
  std::string_view body;
};

// Change is one row's change, or one statement. It is valid only during the call that it is passed
// to, and on that thread. It decodes a row when that is first asked for, which may throw kCorrupt.
class Change {
 public:
  const Entry& entry() const { return *entry_; }
  Operation operation() const { return entry_->operation; }
  std::string_view database() const { return entry_->database; }
  std::string_view table() const { return entry_->table; }
  std::string_view sql() const { return entry_->sql; }
  bool is_row() const { return entry_->kind == Entry::Kind::kRows; }

  // The columns that were logged, in table order.
  std::span<const Column> before() const;
  std::span<const Column> after() const;
  // Looks in the after image, then in the before image. Throws kInvalid if neither has the column.
  const Column& operator[](std::string_view name) const;

 private:
  friend class Unit;

  void Reset(const Entry& entry, std::string_view row);
  void ReadImages() const;

  const Entry* entry_ = nullptr;
  std::string_view row_;
  mutable bool is_read_ = false;
  mutable std::vector<Column> before_;
  mutable std::vector<Column> after_;
};

}  // namespace millrace::client
