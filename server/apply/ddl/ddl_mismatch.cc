#include "server/apply/ddl/ddl_mismatch.h"

#include "server/apply/ddl/ddl_translation.h"
#include "server/apply/target/catalog.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

std::string PrintedColumnCollation(const std::vector<Piece>& pieces,
                                   const TableLayout::Clause& clause, const TableLayout& layout) {
  const std::string own = PrintedCollation(pieces, AttributesOf(pieces, clause));
  return own.empty() ? PrintedCollation(pieces, layout.options) : own;
}

std::string FoldedNameClash(const DdlPlan& plan) {
  if (!plan.namesake) return "";
  const tsdb::TableName& other = *plan.namesake;
  std::vector<tsdb::TableName> names = plan.summary.tables;
  names.push_back({plan.summary.database, ""});
  for (const tsdb::TableName& name : names) {
    if (name == other || tsdb::FoldCase(name.ToString()) != tsdb::FoldCase(other.ToString()))
      continue;
    const bool of_database = name.table.empty();
    return fmt::format(
        "the target takes the source's {} and {} for one, as it folds names; rename one with --map",
        of_database ? name.database : name.ToString(),
        of_database ? other.database : other.ToString());
  }
  return "";
}

// Finds a label or default that SHOW CREATE TABLE may have garbled. It prints '?' for a character
// beyond U+FFFF, and for a byte that the column's character set lacks. Rows refer to labels by
// number, so they would get the wrong label. Millrace looks up the true defaults where it can.
std::string UnprintableText(const DdlPlan& plan) {
  const bool is_printed = plan.Variable("collation_connection").empty();
  const std::vector<Piece> pieces = PiecesOf(plan.statement);
  const std::optional<TableLayout> layout = LayoutOf(pieces);
  if (!is_printed || !layout) return "";
  const uint32_t version = plan.statement.server_version;
  const bool prints_hex = version >= 80000 && !tsdb::IsMariaDb(version);
  for (const TableLayout::Clause& clause : layout->clauses) {
    if (!clause.column) continue;
    const tsdb::Charset* charset =
        tsdb::CharsetOfCollation(PrintedColumnCollation(pieces, clause, *layout));
    const bool is_wide = charset == nullptr || charset->max_bytes == 4;
    const bool has_labels = pieces[*clause.column + 1].IsAny({"ENUM", "SET"}) &&
                            (is_wide || charset->name == "binary" || charset->name == "ascii" ||
                             (!prints_hex && charset->max_bytes > 1));
    const size_t labels_end = has_labels ? AfterParentheses(pieces, *clause.column + 2) : 0;
    for (size_t i = *clause.column + 2; i < clause.end; ++i) {
      const bool is_default = is_wide && !prints_hex && pieces[i - 1].Is("DEFAULT");
      if ((i >= labels_end && !is_default) || pieces[i].token.text.find('?') == std::string::npos)
        continue;
      return fmt::format(
          "the source shows {} of {} with a ?, as it does for an emoji; approve if that is right, "
          "or else create the table as it should be and skip this",
          is_default ? "the default" : "a label", pieces[*clause.column].token.text);
    }
  }
  return "";
}

// Whether texts that differ under `source` differ under `target` too.
bool KeepsApart(std::string_view source, std::string_view target) {
  const auto rules = [](std::string_view name) {
    return name.starts_with("utf8") ? name.substr(name.find('_')) : name;
  };
  const auto pads = [](std::string_view name) {
    return name != "binary" && name.find("0900") == std::string_view::npos &&
           name.find("nopad") == std::string_view::npos;
  };
  return rules(source) == rules(target) ||
         (target.ends_with("_bin") && (pads(source) || !pads(target)));
}

// The unique keys in the text of SHOW CREATE TABLE.
class PrintedKeys {
 public:
  explicit PrintedKeys(const tsdb::Statement& create) {
    const std::vector<Piece> pieces = PiecesOf(create);
    const TableLayout layout = LayoutOf(pieces).value_or(TableLayout());
    for (const TableLayout::Clause& clause : layout.clauses) {
      if (clause.column) {
        AddColumn(pieces, clause, layout);
      } else if (pieces[clause.first].IsAny({"PRIMARY", "UNIQUE"})) {
        AddKey(pieces, clause);
      }
    }
  }

  bool HasColumn(const std::string& name) const {
    return collations_.contains(tsdb::FoldCase(name));
  }

  // Whether these keys guarantee that no two source rows are equal under the target's `key`.
  bool Implies(const TargetTable& table, const TargetKey& key) const {
    const auto is_in_key = [&](const Part& part) {
      // Every key of a versioned table includes the period's end, which TargetKey leaves out.
      if (table.period && tsdb::FoldCase(table.columns[table.period->end].name) == part.column)
        return true;
      return std::ranges::any_of(key.parts, [&](const TargetKey::Part& own) {
        const TargetColumn& column = table.columns[own.column];
        if (tsdb::FoldCase(column.name) != part.column) return false;
        const std::string& collation = collations_.at(part.column);
        return (own.prefix == 0 || (part.prefix != 0 && own.prefix >= part.prefix)) &&
               (column.collation.empty() || collation.empty() ||
                KeepsApart(collation, column.collation));
      });
    };
    return std::ranges::any_of(keys_, [&](const std::vector<Part>& parts) {
      return std::ranges::all_of(parts, is_in_key);
    });
  }

 private:
  struct Part {
    std::string column;  // Folded.
    size_t prefix = 0;
  };

  void AddColumn(const std::vector<Piece>& pieces, const TableLayout::Clause& clause,
                 const TableLayout& layout) {
    const std::string type = ToLower(pieces[clause.first + 1].token.text);
    std::string collation;
    if (type.ends_with("binary") || type.ends_with("blob")) {
      collation = "binary";
    } else if (type.ends_with("char") || type.ends_with("text")) {
      collation = PrintedColumnCollation(pieces, clause, layout);
    }
    collations_[tsdb::FoldCase(pieces[clause.first].token.text)] = collation;
  }

  void AddKey(const std::vector<Piece>& pieces, const TableLayout::Clause& clause) {
    std::vector<Part>& parts = keys_.emplace_back();
    for (size_t i = clause.first; i < clause.end; ++i) {
      if (pieces[i].depth > 1 && pieces[i].token.kind == tsdb::TokenKind::kName) {
        parts.push_back({tsdb::FoldCase(pieces[i].token.text)});
      } else if (pieces[i].depth > 2 && !parts.empty() && pieces[i - 1].Is("(")) {
        parts.back().prefix = NumberOrZero(pieces[i].token.text);
      }
    }
  }

  std::map<std::string, std::string> collations_;  // Of all columns; empty unless it is a string.
  std::vector<std::vector<Part>> keys_;
};

// Finds a unique key of the target under which one snapshot row could replace another.
std::string MergingKey(const tsdb::Statement& create, const TargetTable& table) {
  const PrintedKeys source(create);
  for (const TargetKey& key : table.keys) {
    std::vector<std::string> names;
    bool has_own_column = false;  // The key has a column that only the target has.
    for (const TargetKey::Part& part : key.parts) {
      const TargetColumn& column = table.columns[part.column];
      has_own_column |= !source.HasColumn(column.name);
      names.push_back(column.collation.empty() ? column.name
                                               : column.name + " COLLATE " + column.collation);
    }
    if (has_own_column || source.Implies(table, key)) continue;
    return fmt::format(
        "the target's {} has a unique key ({}) under which two of the source's rows may be equal, "
        "and loading would keep only one; give it the source's keys and collations, or approve to "
        "load it as it is",
        table.name.ToString(), Join(names, ", "));
  }
  return "";
}

// Whether the clause changes only names.
bool OnlyRenames(const DdlEdits& text, const TableLayout::Clause& clause,
                 const TargetTable& table) {
  const std::vector<Piece>& pieces = text.pieces();
  if (pieces[clause.first].IsAny({"RENAME", "ALGORITHM", "LOCK"})) return true;
  if (!pieces[clause.first].Is("CHANGE") || !clause.column) return false;
  const std::vector<size_t> attributes = AttributesOf(pieces, clause);
  const std::optional<size_t> column = table.Find(pieces[*clause.column - 1].token.text);
  const bool forbids_null =
      std::ranges::any_of(attributes, [&text](size_t i) { return text.Has(i, {"NOT", "NULL"}); });
  return column && !(forbids_null && table.columns[*column].nullable) &&
         !FindWord(pieces, attributes, {"FIRST", "AFTER"});
}

bool AsksForCopy(const DdlEdits& text, const TableLayout::Clause& clause) {
  return text.Has(clause.first, {"ALGORITHM", "=", "COPY"}) ||
         text.Has(clause.first, {"ALGORITHM", "COPY"});
}

// InnoDB in MySQL 8 stops enforcing a foreign key after an ALTER that renames the referenced column
// and also changes something else. The copy would then repeat cascades that the source did not run.
std::string FindUnenforcedKey(const DdlPlan& plan, mysql::SqlConnection& sql) {
  const uint32_t version = plan.statement.server_version;
  if (version < 80000 || tsdb::IsMariaDb(version) || source::LogsCascades(version)) return "";
  const DdlEdits text(plan.statement);
  const std::optional<TableLayout> layout = LayoutOf(text.pieces());
  if (!layout || !text.Has(0, {"ALTER"})) return "";
  const tsdb::TableName name = NameAt(text.pieces(), layout->name, plan.statement.database);
  const std::vector<std::string> renamed =
      source::KeyClauses::Of(plan.statement, name).renamed_columns;
  const std::optional<TargetTable> table = renamed.empty() ? std::nullopt : ReadTable(sql, name);
  if (!table ||
      std::ranges::all_of(layout->clauses,
                          [&](const auto& clause) { return OnlyRenames(text, clause, *table); }) ||
      std::ranges::any_of(layout->clauses,
                          [&](const auto& clause) { return AsksForCopy(text, clause); }))
    return "";
  std::vector<std::string> children;
  for (const SqlRow& row : sql.Query(fmt::format(
           "SELECT k.constraint_schema, k.table_name, k.referenced_column_name FROM "
           "information_schema.key_column_usage k JOIN information_schema.referential_constraints "
           "r USING (constraint_schema, table_name, constraint_name) WHERE "
           "k.referenced_table_schema = {} AND k.referenced_table_name = {} AND (r.update_rule IN "
           "('CASCADE', 'SET NULL') OR r.delete_rule IN ('CASCADE', 'SET NULL'))",
           QuoteText(name.database), QuoteText(name.table)))) {
    const auto is_referenced = [&row](const std::string& column) {
      return EqualsIgnoringCase(column, row.at(2));
    };
    if (std::ranges::any_of(renamed, is_referenced))
      children.push_back(tsdb::TableName{row.at(0), row.at(1)}.ToString());
  }
  if (children.empty()) return "";
  return fmt::format(
      "it renames a referenced column along with other changes, after which MySQL 8 can stop "
      "enforcing the cascading key of {}; run `ALTER TABLE ... FORCE` on that table on the source, "
      "approve, and then run `millrace verify --repair` on it",
      Join(children, " and "));
}

}  // namespace

std::string FindMismatch(const DdlPlan& plan, mysql::SqlConnection& sql) {
  if (!plan.obstacle.empty()) return "";
  const TargetDefaults target = TargetDefaults::Read(sql);
  if (std::string clash = target.folds_names ? FoldedNameClash(plan) : ""; !clash.empty())
    return clash;
  if (plan.role == SnapshotRole::kLoaded &&
      plan.summary.kind == tsdb::StatementKind::kCreateTable) {
    if (const std::optional<TargetTable> table = ReadTable(sql, plan.summary.tables.at(0))) {
      if (std::string merge = MergingKey(plan.statement, *table); !merge.empty()) return merge;
      if (source::LogsCascades(plan.statement.server_version)) return "";
      const std::string missing = FindMissingCascade(
          sql, table->name, source::KeyClauses::Of(plan.statement, table->name).foreign_keys);
      return missing.empty() ? "" : missing + ", or approve to load it as it is";
    }
  }
  if (std::string text = UnprintableText(plan); !text.empty()) return text;
  if (std::string key = FindUnenforcedKey(plan, sql); !key.empty()) return key;
  return Translate(plan, target, sql).shortfall;
}

}  // namespace millrace::apply
