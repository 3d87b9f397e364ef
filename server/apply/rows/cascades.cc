#include "server/apply/rows/cascades.h"

#include <algorithm>

#include "base/error.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

using Action = ForeignKey::Action;

constexpr size_t kRowsAtOnce = 200;

const TargetColumn& ColumnOf(const TargetTable& table, const std::string& name) {
  const std::optional<size_t> index = table.Find(name);
  if (!index) {
    Fail(ErrorKind::kRefused, "a foreign key names the column {}, which the target's {} lacks",
         name, table.name.ToString());
  }
  return table.columns[*index];
}

// An expression that gives the column's value as a literal, or the word NULL.
std::string SelectLiteral(const TargetColumn& column) {
  const auto is_any = [&column](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, column.type) > 0;
  };
  std::string literal;
  if (is_any({"enum", "set", "bit"})) {
    literal = fmt::format("{} | 0", column.quoted);
  } else if (is_any({"float", "double"})) {
    literal = fmt::format("{} * 1e0", column.quoted);
  } else if (column.type.ends_with("int") || is_any({"decimal", "year"})) {
    literal = fmt::format("{} + 0", column.quoted);
  } else if (!column.charset.empty() || column.type.ends_with("binary") ||
             column.type.ends_with("blob")) {
    literal = fmt::format("CONCAT('_{} X''', HEX({}), '''')",
                          column.charset.empty() ? "binary" : column.charset, column.quoted);
  } else {
    literal = fmt::format("CONCAT('''', {}, '''')", column.quoted);
  }
  return fmt::format("IFNULL(CAST({} AS CHAR), 'NULL')", literal);
}

void AddToSelect(std::vector<std::string>& select, const TargetTable& table,
                 const std::vector<std::string>& names) {
  for (const std::string& name : names) select.push_back(SelectLiteral(ColumnOf(table, name)));
}

// Uses OR, because MySQL 5.7 does not use an index range for (a, b) IN (...).
std::string Matching(const std::vector<std::string>& names, std::span<const SqlRow> tuples) {
  std::vector<std::string> ways;
  for (const SqlRow& tuple : tuples) {
    std::vector<std::string> parts;
    parts.reserve(names.size());
    for (size_t part = 0; part < names.size(); ++part)
      parts.push_back(QuoteName(names[part]) + " = " + tuple[part]);
    ways.push_back(Join(parts, " AND "));
  }
  return Join(ways, " OR ");
}

// A cascade leaves ON UPDATE CURRENT_TIMESTAMP alone.
std::string Settings(const TargetTable& table, const std::map<std::string, std::string>& values) {
  std::vector<std::string> settings;
  for (const TargetColumn& column : table.columns) {
    if (const auto value = values.find(tsdb::FoldCase(column.name)); value != values.end()) {
      settings.push_back(column.quoted + "=" + value->second);
    } else if (column.updates_itself) {
      settings.push_back(column.quoted + "=" + column.quoted);
    }
  }
  return Join(settings, ",");
}

}  // namespace

void Cascades::Prepare(const client::Change& change) {
  if (change.operation() == Operation::kInsert) return;
  if (change.table() != source_.table || change.database() != source_.database) {
    source_ = SourceTableOf(change.entry());
    keys_ = catalog_.CascadingFrom(mapping_.Table(source_));
  }
  if (keys_.empty() || change.entry().Prop(exact::kNoForeignKeys) ||
      RoleOf(change.entry()) == SnapshotRole::kLoaded)
    return;
  is_loading_ = RoleOf(change.entry()) != SnapshotRole::kNone;
  bool deletes = change.operation() == Operation::kDelete;
  // A system-versioned table logs the delete of a row as an update of its period's end. A logged
  // delete only removes history, and does not cascade.
  if (const auto parent = catalog_.Find(keys_.front().parent); parent && parent->period) {
    if (deletes) return;
    const client::Column* end = Find(change.after(), parent->columns[parent->period->end].name);
    deletes = end != nullptr && end->updated;
  }
  for (const ForeignKey& key : keys_) {
    const std::shared_ptr<const TargetTable> child = catalog_.Find(key.child);
    if (!child) continue;
    std::optional<Assignments> changed;
    if (!deletes) changed.emplace();
    Tuple old;
    for (size_t part = 0; part < key.parent_columns.size(); ++part) {
      const std::string& name = key.parent_columns[part];
      const TargetColumn& column = ColumnOf(*child, key.child_columns[part]);
      if (const client::Column* before = Find(change.before(), name))
        old.push_back(LiteralOf(*before, column));
      if (const client::Column* after = Find(change.after(), name);
          changed && after != nullptr && after->updated)
        (*changed)[tsdb::FoldCase(name)] = LiteralOf(*after, column);
    }
    std::optional<Effect> effect = EffectOf(key, changed);
    const bool has_values = old.size() == key.parent_columns.size();
    // If the server cannot send the values of a parent outside the filter, it reloads the child.
    if (!effect || (!has_values && IsOutsideCascade(change))) continue;
    effect->values = has_values ? std::set{old} : ReadReferenced(change, key);
    effects_.push_back(*std::move(effect));
  }
}

void Cascades::Finish() {
  for (const Effect& effect : effects_) Run(effect);
  effects_.clear();
}

const client::Column* Cascades::Find(std::span<const client::Column> image,
                                     const std::string& name) const {
  const std::string folded = tsdb::FoldCase(name);
  const auto found = std::ranges::find_if(image, [&](const client::Column& value) {
    return tsdb::FoldCase(mapping_.Column(source_, value.name)) == folded;
  });
  return found == image.end() ? nullptr : &*found;
}

// Reads the referenced values from the target, since a minimal image has only the row's key. Such
// an image also marks every assigned column as changed, so a row that keeps its values is left out.
std::set<Cascades::Tuple> Cascades::ReadReferenced(const client::Change& change,
                                                   const ForeignKey& key) {
  const std::shared_ptr<const TargetTable> parent = catalog_.Find(key.parent);
  std::vector<std::string> conditions;
  if (parent && RoleOf(change.entry()) < SnapshotRole::kUnfinished) {
    for (const size_t index : parent->locator) {
      const TargetColumn& column = parent->columns[index];
      if (const client::Column* value = Find(change.before(), column.name))
        conditions.push_back(ExactMatch(*value, column));
    }
  }
  if (conditions.empty() || conditions.size() < parent->locator.size()) {
    Fail(ErrorKind::kRefused,
         "the row of {} at {}:{} lacks a column that {} refers to, so it cannot cascade; keep "
         "binlog_row_image at FULL, and do not filter that column out",
         source_.ToString(), change.entry().file, change.entry().offset, key.child.ToString());
  }
  std::vector<std::string> same;
  for (const std::string& name : key.parent_columns) {
    if (const client::Column* after = Find(change.after(), name))
      same.push_back(ExactMatch(*after, ColumnOf(*parent, name)));
  }
  if (!same.empty()) conditions.push_back("NOT (" + Join(same, " AND ") + ")");
  std::vector<std::string> select;
  AddToSelect(select, *parent, key.parent_columns);
  const std::vector<SqlRow> rows = writer_.Read(fmt::format(
      "SELECT {} FROM {} WHERE {}", Join(select, ","), parent->quoted, Join(conditions, " AND ")));
  return {rows.begin(), rows.end()};
}

// `parent` has the new values of the parent's rows, or nothing if they are deleted.
std::optional<Cascades::Effect> Cascades::EffectOf(const ForeignKey& key,
                                                   const std::optional<Assignments>& parent) {
  const Action action = parent ? key.on_update : key.on_delete;
  if (action == Action::kRestrict) return std::nullopt;
  Assignments assignments;
  for (size_t part = 0; parent && part < key.parent_columns.size(); ++part) {
    if (const auto found = parent->find(tsdb::FoldCase(key.parent_columns[part]));
        found != parent->end())
      assignments[tsdb::FoldCase(key.child_columns[part])] = found->second;
  }
  if (parent && assignments.empty()) return std::nullopt;
  if (action == Action::kSetNull) {
    for (const std::string& name : key.child_columns) assignments[tsdb::FoldCase(name)] = "NULL";
  }
  Effect effect{key, catalog_.Find(key.child)};
  if (!assignments.empty()) effect.assignments = std::move(assignments);
  // As in InnoDB, a cascading update does not return to a table that it has already updated.
  if (!effect.child || std::ranges::count(updating_, effect.child->id) > 0) return std::nullopt;
  return effect;
}

void Cascades::Run(const Effect& effect) {
  if (effect.child->has_triggers && !allows_triggers_) {
    Fail(ErrorKind::kRefused,
         "a cascade reaches {}, which has triggers on the target; drop them, or pass "
         "--allow-triggers",
         effect.child->name.ToString());
  }
  std::vector<Tuple> values;
  std::ranges::copy_if(effect.values, std::back_inserter(values),
                       [](const Tuple& tuple) { return std::ranges::count(tuple, "NULL") == 0; });
  for (std::span<const Tuple> rest = values; !rest.empty();) {
    const size_t count = std::min(rest.size(), kRowsAtOnce);
    Change(*effect.child, Matching(effect.key.child_columns, rest.first(count)),
           effect.assignments);
    rest = rest.subspan(count);
  }
}

// Rows are changed before their children are, so a cycle of rows comes to an end.
void Cascades::Change(const TargetTable& table, const std::string& condition,
                      const std::optional<Assignments>& assignments) {
  // During a snapshot, an outdated row may hold the new key, hence IGNORE. The server reloads such
  // a table.
  const std::string action = assignments
                                 ? fmt::format("UPDATE {}{} SET {}", is_loading_ ? "IGNORE " : "",
                                               table.quoted, Settings(table, *assignments))
                                 : "DELETE FROM " + table.quoted;
  if (assignments) updating_.push_back(table.id);
  std::vector<Effect> effects;
  for (const ForeignKey& key : catalog_.CascadingFrom(table.name)) {
    if (std::optional<Effect> effect = EffectOf(key, assignments))
      effects.push_back(*std::move(effect));
  }
  if (effects.empty()) writer_.Write(action + " WHERE " + condition);

  std::vector<std::string> locator;  // Set if the rows are taken a page at a time.
  if (!assignments) {
    for (const size_t column : table.locator) locator.push_back(table.columns[column].name);
  }
  std::vector<std::string> select;
  AddToSelect(select, table, locator);
  for (const Effect& effect : effects) AddToSelect(select, table, effect.key.parent_columns);
  for (bool goes_on = !effects.empty(); goes_on;) {
    const std::vector<SqlRow> rows = writer_.Read(
        fmt::format("SELECT {} FROM {} WHERE {}{}", Join(select, ","), table.quoted, condition,
                    locator.empty() ? "" : fmt::format(" LIMIT {}", kRowsAtOnce)));
    if (rows.empty()) break;
    goes_on = !locator.empty() && rows.size() == kRowsAtOnce;
    writer_.Write(action + " WHERE " + (goes_on ? Matching(locator, rows) : condition));
    std::ptrdiff_t first = std::ssize(locator);
    for (Effect& effect : effects) {
      const std::ptrdiff_t end = first + std::ssize(effect.key.parent_columns);
      effect.values.clear();
      for (const SqlRow& row : rows) effect.values.emplace(row.begin() + first, row.begin() + end);
      first = end;
      Run(effect);
    }
  }
  if (assignments) updating_.pop_back();
}

}  // namespace millrace::apply
