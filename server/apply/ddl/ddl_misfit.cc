#include "server/apply/ddl/ddl_misfit.h"

#include "server/apply/ddl/ddl_translation.h"
#include "server/apply/ddl/missing_cascade.h"
#include "server/apply/ddl/unenforced_key.h"
#include "server/apply/target/target_table.h"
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

// A server prints a character beyond U+FFFF as a question mark, and so it does a byte that the
// column's set lacks. Rows go by a label's number. The server spells out the defaults that it can.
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

  // Whether rows that one of these keys allows are certain to differ in the target's key.
  bool Implies(const TargetTable& table, const Tie& key) const {
    const auto is_in_key = [&](const Part& part) {
      // Each key of a system-versioned table has this column, and its ties leave it out.
      if (table.period && tsdb::FoldCase(table.columns[table.period->end].name) == part.column)
        return true;
      return std::ranges::any_of(key.parts, [&](const Tie::Part& own) {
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
        parts.back().prefix = ParseInteger<size_t>(pieces[i].token.text).value_or(0);
      }
    }
  }

  std::map<std::string, std::string> collations_;  // Of all columns; empty unless it is a string.
  std::vector<std::vector<Part>> keys_;
};

// A loaded row takes the place of any that shares one of the target's unique keys.
std::string MergingKey(const tsdb::Statement& create, const TargetTable& table) {
  const PrintedKeys source(create);
  for (const Tie& key : table.ties) {
    std::vector<std::string> names;
    bool has_own_column = false;  // Its values are the target's business.
    for (const Tie::Part& part : key.parts) {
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

}  // namespace

std::string FindMisfit(const DdlPlan& plan, mysql::SqlConnection& sql) {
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
