#include "server/apply/conflicts.h"

#include <algorithm>

#include "base/error.h"
#include "server/apply/rows/literals.h"

namespace millrace::apply {
namespace {

constexpr size_t kLongestKey = 3072;

// Gives the same text for values that a key treats as equal, such as 1.5 and 1.50.
std::string KeyText(const client::Column& value, size_t prefix) {
  if (value.is_binary()) {
    std::string bytes = value.AsBytes().substr(0, prefix == 0 ? std::string::npos : prefix);
    return bytes.erase(bytes.find_last_not_of('\0') + 1);
  }
  std::string_view text = value.text;
  if (text.find('.') != std::string_view::npos) {
    text = text.substr(0, text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.remove_suffix(1);
  }
  return text == "-0" ? "0" : std::string(text);
}

}  // namespace

std::vector<client::WriteSet> Conflicts::Of(std::span<const client::Unit> units) {
  pending_.clear();
  texts_.clear();
  std::vector<client::WriteSet> sets(units.size());
  Binder binder(mapping_, catalog_);
  for (size_t i = 0; i < units.size(); ++i) {
    try {
      units[i].ForEachChange([&](const client::Change& change) {
        if (IsOutsideCascade(change)) {
          sets[i].runs_alone = true;
        } else if (!IsNeverCopied(change.database())) {
          AddChange(binder.Bind(change), sets[i]);
        }
      });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUnavailable) throw;
      sets[i].runs_alone = true;  // It will fail again when all earlier units have been applied.
    }
  }
  const std::vector<std::string> weights = QueryWeights();
  for (Pending& each : pending_) {
    for (const size_t text : each.texts)
      each.lock.key = client::HashOn(each.lock.key, weights[text]);
    each.set->locks.push_back(each.lock);
  }
  return sets;
}

void Conflicts::AddChange(const BoundRow& row, client::WriteSet& set) {
  if (!row.table) {
    const tsdb::TableName table = mapping_.Table(SourceTableOf(row.change->entry()));
    set.runs_alone |=
        row.operation() != Operation::kInsert && !catalog_.CascadingFrom(table).empty();
    return;
  }
  // A snapshot replaces outdated rows, which frees keys that no row image shows. So the first
  // ordinary change after it takes the table's lock, and waits for all of the snapshot's rows.
  if (row.role >= SnapshotRole::kUnfinished) {
    loading_.insert(row.table->id);
  } else if (loading_.erase(row.table->id) > 0) {
    set.locks.push_back({row.table->id, true});
  }
  AddRow(row, set);
}

// Every row takes its table's lock as shared. It is taken as exclusive if a key's value is unknown.
void Conflicts::AddRow(const BoundRow& row, client::WriteSet& set) {
  const TargetTable& table = *row.table;
  const Operation operation = row.operation();
  set.locks.push_back({table.id, table.locator.empty() || table.has_functional_key});
  set.runs_alone |= !table.is_transactional || table.has_triggers ||
                    (operation == Operation::kDelete && table.cascades_on_delete);
  for (const TargetKey& key : table.keys) {
    const bool changes = std::ranges::any_of(key.parts, [&](const TargetKey::Part& part) {
      return row.Changes(part.column) ||
             (row.after[part.column] == nullptr && table.columns[part.column].generated);
    });
    const bool locates = !table.locator.empty() && &key == &table.keys.front();
    if (operation == Operation::kUpdate && !changes && !locates) continue;
    set.runs_alone |= operation == Operation::kUpdate && changes && key.cascades_on_update;
    if (key.refers) set.locks.push_back({key.table_id, false});
    if (operation != Operation::kInsert) AddValue(row, key, false, set);
    if (operation == Operation::kInsert || (operation == Operation::kUpdate && changes))
      AddValue(row, key, true, set);
  }
}

void Conflicts::AddValue(const BoundRow& row, const TargetKey& key, bool latest,
                         client::WriteSet& set) {
  Pending pending{&set, {key.id, !key.refers}};
  for (const TargetKey::Part& part : key.parts) {
    const TargetColumn& column = row.table->columns[part.column];
    const client::Column* value = !latest            ? row.before[part.column]
                                  : column.generated ? row.after[part.column]
                                                     : row.Latest(part.column);
    if (value == nullptr) return set.locks.push_back({key.table_id, true});
    if (value->is_null) return;
    const bool is_text =
        !column.charset.empty() && column.labels.empty() && !value->is_enum() && !value->is_set();
    if (!is_text) {
      pending.lock.key = client::HashOn(pending.lock.key, KeyText(*value, part.prefix));
      continue;
    }
    // So long a value may not fit into the query for its weight.
    if (value->text.size() > 4 * kLongestKey) return set.locks.push_back({key.table_id, true});
    const Text text{column.collation, column.charset,
                    value->is_binary() ? BytesLiteral(*value) : std::string(value->text),
                    part.prefix, value->is_binary()};
    pending.texts.push_back(texts_.try_emplace(text, texts_.size()).first->second);
  }
  if (pending.texts.empty()) {
    set.locks.push_back(pending.lock);
  } else {
    pending_.push_back(std::move(pending));
  }
}

// Asks the target for the collation weight of each text. Trailing blanks are always ignored, which
// at worst orders two transactions without need.
std::vector<std::string> Conflicts::QueryWeights() {
  constexpr size_t kMostPerQuery = 1000;
  constexpr size_t kMostQueryBytes = size_t{512} << 10;
  std::vector<std::string> weights(texts_.size());
  for (auto next = texts_.begin(); next != texts_.end();) {
    session_.Use([&](mysql::SqlConnection& sql) {
      const Text& first = next->first;
      const auto weight_of = [&](std::string_view literal, size_t prefix, std::string_view trim) {
        return fmt::format("HEX(WEIGHT_STRING({}(LEFT(CONVERT({} USING {}), {})) COLLATE {}))",
                           trim, literal, QuoteName(first.charset),
                           prefix == 0 ? kLongestKey : prefix, QuoteName(first.collation));
      };
      std::string query = "SELECT " + weight_of("' '", 0, "");
      std::vector<size_t> asked;
      for (; next != texts_.end() && next->first.collation == first.collation &&
             asked.size() < kMostPerQuery && query.size() < kMostQueryBytes;
           ++next) {
        const Text& text = next->first;
        query += ", " + weight_of(text.is_literal ? text.value : QuoteText(text.value), text.prefix,
                                  "RTRIM");
        asked.push_back(next->second);
      }
      SqlRow answer = sql.Query(query).at(0);
      const std::string& blank = answer.at(0);
      for (size_t i = 0; i < asked.size(); ++i) {
        std::string& weight = weights[asked[i]] = std::move(answer.at(i + 1));
        while (!blank.empty() && weight.ends_with(blank))
          weight.resize(weight.size() - blank.size());
      }
    });
  }
  return weights;
}

}  // namespace millrace::apply
