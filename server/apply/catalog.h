#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/apply/target.h"
#include "tsdb/table.h"

namespace millrace::apply {

struct TargetColumn {
  std::string name;
  std::string quoted;
  std::string type;     // Such as "varchar".
  std::string charset;  // Of text.
  std::string collation;
  std::string definition;  // Such as "varchar(9)".
  std::vector<std::string> labels;
  bool nullable = false;
  bool generated = false;
  bool updates_itself = false;  // ON UPDATE CURRENT_TIMESTAMP.
};

// Columns whose values tie rows together: a unique key, or either end of a foreign key.
struct Tie {
  struct Part {
    size_t column;
    size_t prefix = 0;  // Only so many characters count; 0 for all.
  };

  uint64_t id = 0;        // The same at both ends of a foreign key.
  uint64_t table_id = 0;  // Of the table that holds the values.
  std::vector<Part> parts;
  bool refers = false;  // It is the child's end.
  bool cascades_on_update = false;
};

struct TargetTable {
  tsdb::TableName name;
  std::string quoted;
  uint64_t id = 0;
  std::vector<TargetColumn> columns;
  std::vector<size_t> locator;  // The primary key, else a unique one without NULLs, else none.
  std::vector<Tie> ties;        // The locator's comes first.
  bool has_functional_key = false;
  bool cascades_on_delete = false;
  bool is_transactional = true;
  bool has_triggers = false;
  bool has_foreign_keys = false;  // At either end.

  std::optional<size_t> Find(std::string_view column) const;
  // Only its rows' last states matter, and nothing orders them but the locator.
  bool is_plain() const {
    return !locator.empty() && ties.size() == 1 && !has_functional_key && !has_foreign_keys &&
           !has_triggers && is_transactional;
  }
};

struct ForeignKey {
  enum class Action { kRestrict, kCascade, kSetNull };

  tsdb::TableName child;
  tsdb::TableName parent;
  std::vector<std::string> child_columns;
  std::vector<std::string> parent_columns;
  Action on_update = Action::kRestrict;
  Action on_delete = Action::kRestrict;
};

// The target's tables, each read when it is first needed. Any thread may call.
class Catalog {
 public:
  explicit Catalog(const config::SourceSettings& target) : session_(target) {}

  std::shared_ptr<const TargetTable> Find(const tsdb::TableName& name);  // Null if there is none.
  // The keys that pass on some change of `parent`, which need not exist.
  std::vector<ForeignKey> CascadingFrom(const tsdb::TableName& parent);
  void Forget();

 private:
  static std::vector<ForeignKey> ReadForeignKeys(source::SqlConnection& sql);
  void AddForeignKeys(TargetTable& table) const;

  std::mutex mutex_;
  TargetSession session_;
  std::optional<std::vector<ForeignKey>> foreign_keys_;
  std::map<tsdb::TableName, std::shared_ptr<const TargetTable>> tables_;
};

inline std::string QuoteTable(const tsdb::TableName& name) {
  return QuoteName(name.database) + "." + QuoteName(name.table);
}

}  // namespace millrace::apply
