#include "server/apply/ddl/ddl_translation.h"

#include <set>

#include "server/apply/ddl/ddl_dialect.h"
#include "server/apply/ddl/ddl_literals.h"
#include "server/apply/target/target_table.h"
#include "server/binlog/event_checker.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

constexpr std::string_view kDoesNothing = "LOCK = DEFAULT";

std::string FoldedAt(const DdlEdits& edits, size_t at) {
  const std::vector<Piece>& pieces = edits.pieces();
  return at < pieces.size() && pieces[at].is_name() && !pieces[at].Is("IF")
             ? tsdb::FoldCase(pieces[at].token.text)
             : "";
}

// If INDEX or KEY and a name start at `at`, returns the position of the name.
std::optional<size_t> IndexNameAt(const DdlEdits& edits, size_t at) {
  if (edits.Has(at, {"UNIQUE"}) || edits.Has(at, {"FULLTEXT"}) || edits.Has(at, {"SPATIAL"})) ++at;
  const bool has_word = edits.Has(at, {"INDEX"}) || edits.Has(at, {"KEY"});
  return has_word && !FoldedAt(edits, at + 1).empty() ? std::optional(at + 1) : std::nullopt;
}

// Fits a CREATE INDEX or DROP INDEX, by turning it into an ALTER TABLE where needed.
void FitIndexStatement(DdlEdits& edits, const std::map<std::string, bool>& indexes) {
  const std::vector<Piece>& pieces = edits.pieces();
  const std::optional<size_t> name = IndexNameAt(edits, 1);
  if (!name || !edits.Has(*name + 1, {"ON"})) return;
  const size_t end = AfterName(pieces, *name + 2);
  std::string alter = "ALTER TABLE ";
  for (size_t i = *name + 2; i < end; ++i) alter += pieces[i].spelling;
  const auto found = indexes.find(FoldedAt(edits, *name));
  if (pieces[0].Is("DROP")) {
    if (found == indexes.end())
      edits.Replace(0, pieces.size(), alter + " " + std::string(kDoesNothing));
  } else if (found != indexes.end() && !found->second) {
    edits.Replace(0, 1, fmt::format("{} DROP INDEX {}, ADD", alter, pieces[*name].spelling));
    edits.Remove(*name + 1, end);
  }
}

// Fits a statement to the target table's `indexes` (folded name -> is unique): a missing index is
// not dropped or altered, and a plain one is dropped to make way for a new one of its name.
//
// A copy's plain indexes may have other names than the source's. MySQL renames and drops the index
// that it made for a foreign key without logging that, and SHOW CREATE TABLE does not mark it.
void FitToIndexes(DdlEdits& edits, const std::map<std::string, bool>& indexes) {
  const std::optional<TableLayout> layout = LayoutOf(edits.pieces());
  if (!layout) return FitIndexStatement(edits, indexes);
  std::set<std::string> freed;
  for (const bool adds : {false, true}) {
    for (const TableLayout::Clause& clause : layout->clauses) {
      const Piece& verb = edits.pieces()[clause.first];
      const std::optional<size_t> name = IndexNameAt(edits, clause.first + 1);
      if (!name || (adds ? !verb.Is("ADD") : !verb.IsAny({"DROP", "RENAME", "ALTER"}))) continue;
      const auto found = indexes.find(FoldedAt(edits, *name));
      if (!adds && found == indexes.end()) {
        edits.Replace(clause.first, clause.end, std::string(kDoesNothing));
      } else if (!adds) {
        freed.insert(found->first);
      } else if (found != indexes.end() && !found->second && !freed.contains(found->first)) {
        edits.Replace(clause.first, clause.first + 1,
                      fmt::format("DROP INDEX {}, ADD", edits.pieces()[*name].spelling));
      }
    }
  }
}

class Translator {
 public:
  Translator(const DdlPlan& plan, const TargetDefaults& target, mysql::SqlConnection& sql)
      : plan_(plan), target_(target), sql_(sql), edits_(plan.statement) {}

  Translation Run() {
    FitIndexes();
    EditForAnyVersion(edits_, plan_.statement);
    ShiftLocalTimes(edits_, plan_.local_times,
                    [this](const std::string& column) { return IsTimestamp(column); });
    NameCollations(
        edits_, plan_.summary.kind,
        {[this](const tsdb::Charset& charset) { return OfCharset(charset); },
         [this] { return OfDatabase(); }, tsdb::IsMariaDb(plan_.statement.server_version)});
    if (const std::optional<TableLayout> layout = LayoutOf(edits_.pieces())) {
      NameRowFormat(*layout);
      CopyForNewKeys(*layout);
      CheckTimestamps(*layout);
      if (const auto mode = MissingSqlMode(plan_.statement, target_.version); !mode.empty())
        shortfall_ = fmt::format("it ran with the sql_mode {}, which the target lacks", mode);
    }
    return {edits_.Text(), std::move(shortfall_)};
  }

 private:
  void FitIndexes() {
    using enum tsdb::StatementKind;
    const tsdb::StatementKind kind = plan_.summary.kind;
    if ((kind != kAlterTable && kind != kCreateIndex && kind != kDropIndex) ||
        plan_.summary.tables.size() != 1)
      return;
    std::map<std::string, bool> indexes;
    for (const SqlRow& row :
         sql_.Query("SELECT index_name, non_unique FROM information_schema.statistics WHERE " +
                    TableCondition(plan_.summary.tables[0])))
      indexes[tsdb::FoldCase(row.at(0))] = row.at(1) == "0";
    FitToIndexes(edits_, indexes);
  }

  bool IsTimestamp(const std::string& column) {
    const std::vector<Piece>& pieces = edits_.pieces();
    const std::optional<TargetTable> table =
        ReadTable(sql_, NameAt(pieces, LayoutOf(pieces).value().name, plan_.statement.database));
    const std::optional<size_t> found = table ? table->Find(column) : std::nullopt;
    return table && found && table->columns[*found].type == "timestamp";
  }

  std::optional<Collation> Required(const std::string& name_or_id) {
    auto [known, is_new] = collations_.try_emplace(name_or_id);
    if (is_new) known->second = FindCollation(sql_, name_or_id);
    if (const std::optional<Collation>& found = known->second; !found || found->name.empty()) {
      shortfall_ = fmt::format(
          "the target lacks the source's default collation {}; if approved, it takes its own",
          name_or_id);
    }
    return known->second;
  }

  Collation OfCharset(const tsdb::Charset& charset) {
    return Required(tsdb::DefaultCollation(charset, plan_.Variable("character_set_collations")))
        .value_or(Collation{&charset});
  }

  std::optional<Collation> OfDatabase() {
    if (const std::string known = plan_.Variable("collation_database"); !known.empty())
      return Required(known);
    const tsdb::Charset* charset = tsdb::FindCharset(plan_.Variable("character_set_database"));
    if (charset == nullptr || plan_.summary.tables.empty()) return std::nullopt;
    // The source's database has been altered since. A copy that follows it still has the old
    // collation.
    const std::string& database = plan_.summary.tables[0].database;
    const std::string own = DatabaseCollation(sql_, database).value_or("");
    if (tsdb::CharsetOfCollation(own) == charset) return Collation{charset, own};
    shortfall_ = fmt::format(
        "the source's database has changed since, and only its character set of then, {}, is "
        "known; give the target's {} that set with the right collation",
        charset->name, database);
    return Collation{charset};
  }

  // Without foreign key checks, MariaDB rebuilds a table in place, and then gives an unnamed key
  // the name of the table's first one.
  void CopyForNewKeys(const TableLayout& layout) {
    if (!tsdb::IsMariaDb(target_.version) || layout.list_end) return;
    const std::vector<Piece>& pieces = edits_.pieces();
    const bool rebuilds =
        layout.clauses.size() > 1 || (layout.clauses.size() == 1 && layout.clauses[0].column);
    const auto is_reference = [](const Piece& piece) { return piece.Is("REFERENCES"); };
    if (rebuilds && std::ranges::any_of(pieces, is_reference) &&
        !edits_.Has(AfterName(pieces, layout.name), {"WAIT"}) &&
        !edits_.Has(AfterName(pieces, layout.name), {"NOWAIT"}))
      edits_.InsertAfter(AfterName(pieces, layout.name) - 1, " ALGORITHM = COPY, ");
  }

  void NameRowFormat(const TableLayout& layout) {
    if (!target_.has_small_rows || !layout.list_end ||
        FindWord(edits_.pieces(), layout.options, {"ROW_FORMAT", "KEY_BLOCK_SIZE"}))
      return;
    std::string engine = plan_.Variable("default_storage_engine");
    if (const auto word = FindWord(edits_.pieces(), layout.options, {"ENGINE"}))
      engine = edits_.pieces().at(*word + (edits_.Has(*word + 1, {"="}) ? 2 : 1)).token.text;
    if (engine.empty() || EqualsIgnoringCase(engine, "InnoDB"))
      edits_.InsertAfter(*layout.list_end, " ROW_FORMAT = DYNAMIC ");
  }

  // explicit_defaults_for_timestamp matters for a TIMESTAMP whose nullability or default is
  // implicit.
  void CheckTimestamps(const TableLayout& layout) {
    const std::string wanted = plan_.Variable("explicit_defaults_for_timestamp");
    if (wanted.empty() || (wanted == "1") == target_.explicit_timestamps) return;
    const std::vector<Piece>& pieces = edits_.pieces();
    const auto relies_on_it = [&](const TableLayout::Clause& clause) {
      const std::vector<size_t> attributes = AttributesOf(pieces, clause);
      if (attributes.empty() || !pieces[attributes[0]].Is("TIMESTAMP")) return false;
      const std::optional<size_t> null = FindWord(pieces, attributes, {"NULL"});
      return !null || (pieces[*null - 1].Is("NOT") && !FindWord(pieces, attributes, {"DEFAULT"}));
    };
    if (std::ranges::any_of(layout.clauses, relies_on_it) &&
        !TrySet(sql_, "explicit_defaults_for_timestamp", wanted)) {
      shortfall_ = fmt::format(
          "it ran with explicit_defaults_for_timestamp = {}, which this account cannot set on the "
          "target; change the target's own setting",
          wanted);
    }
  }

  const DdlPlan& plan_;
  const TargetDefaults& target_;
  mysql::SqlConnection& sql_;
  DdlEdits edits_;
  std::map<std::string, std::optional<Collation>> collations_;
  std::string shortfall_;
};

}  // namespace

TargetDefaults TargetDefaults::Read(mysql::SqlConnection& sql) {
  std::map<std::string, std::string> values;
  for (const SqlRow& row : sql.Query(
           "SHOW SESSION VARIABLES WHERE Variable_name IN ('version', 'lower_case_table_names', "
           "'sql_generate_invisible_primary_key', 'innodb_default_row_format', "
           "'explicit_defaults_for_timestamp')")) {
    values[row.at(0)] = row.at(1);
  }
  const std::string& rows = values["innodb_default_row_format"];
  return {.version = binlog::ParseServerVersion(values["version"]),
          .folds_names = values["lower_case_table_names"] != "0",
          .generates_keys = values["sql_generate_invisible_primary_key"] == "ON",
          .has_small_rows = rows == "compact" || rows == "redundant",
          .explicit_timestamps = values["explicit_defaults_for_timestamp"] == "ON"};
}

Translation Translate(const DdlPlan& plan, const TargetDefaults& target,
                      mysql::SqlConnection& sql) {
  return Translator(plan, target, sql).Run();
}

std::optional<Collation> FindCollation(mysql::SqlConnection& sql, const std::string& name_or_id) {
  const std::optional<uint32_t> id = ParseNumber<uint32_t>(name_or_id);
  Collation collation{id ? tsdb::CharsetOfCollation(*id) : tsdb::CharsetOfCollation(name_or_id)};
  if (collation.charset == nullptr) return std::nullopt;
  if (TrySet(sql, "collation_server", id ? name_or_id : QuoteText(name_or_id)))
    collation.name = sql.Value("@@collation_server");
  return collation;
}

std::optional<std::string> DatabaseCollation(mysql::SqlConnection& sql, const std::string& name) {
  const std::vector<SqlRow> rows = sql.Query(
      "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = " +
      QuoteText(name));
  return rows.empty() ? std::nullopt : std::optional(rows[0].at(0));
}

bool TrySet(mysql::SqlConnection& sql, std::string_view variable, std::string_view value) {
  return TryQuery(sql, fmt::format("SET SESSION {} = {}", variable, value)).has_value();
}

}  // namespace millrace::apply
