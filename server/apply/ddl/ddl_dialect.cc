#include "server/apply/ddl/ddl_dialect.h"

#include "base/sql_text.h"
#include "tsdb/sql_mode.h"

namespace millrace::apply {
namespace {

using tsdb::kMariaDb;

// The bits that every version has: how text is read, and how strictly values are.
constexpr uint64_t kPortableModes = 0xf | 1 << 6 | uint64_t{0xff} << 19 | 1 << 29 | 1U << 31;
// Without it, a target that lacks an engine takes its default.
constexpr uint64_t kNoEngineSubstitution = 1 << 30;
constexpr uint64_t kMySqlTruncatesFractions = uint64_t{1} << 32;
constexpr uint64_t kMariaDbEmptyStringIsNull = uint64_t{1} << 32;
constexpr uint64_t kMariaDbRoundsFractions = uint64_t{1} << 34;

struct ReservedWords {
  uint32_t since;
  std::string_view words;
};

constexpr ReservedWords kReservedWords[] = {
    {80000,
     "CUBE CUME_DIST DENSE_RANK EMPTY EXCEPT FIRST_VALUE FUNCTION GROUPING GROUPS JSON_TABLE LAG "
     "LAST_VALUE LATERAL LEAD NTH_VALUE NTILE OF OVER PERCENT_RANK RANK RECURSIVE ROW ROWS "
     "ROW_NUMBER SYSTEM WINDOW"},
    {80031, "INTERSECT"},
    {80200, "MANUAL PARALLEL QUALIFY TABLESAMPLE"},
    {90200, "EXTERNAL LIBRARY SETS"},
    {kMariaDb + 100600, "OFFSET"},
    {kMariaDb + 110600, "VECTOR"},
};

// A version of 0 stands for the target's own.
bool Predates(uint32_t version, uint32_t mysql, uint32_t mariadb) {
  return version != 0 &&
         (tsdb::IsMariaDb(version) ? version - kMariaDb < mariadb : version < mysql);
}

void QuoteReservedWords(DdlEdits& edits, uint32_t version) {
  const std::vector<Piece>& pieces = edits.pieces();
  for (const auto& [since, words] : kReservedWords) {
    if (version == 0 || version >= since || tsdb::IsMariaDb(version) != tsdb::IsMariaDb(since))
      continue;
    for (const std::string_view word : SplitList(words, ' ')) {
      for (size_t i = 0; i < pieces.size(); ++i) {
        if (pieces[i].Is(word) && !edits.Has(i, {"ROW", "("}))
          edits.Replace(i, i + 1, QuoteName(pieces[i].token.text));
      }
    }
  }
}

void RemoveChecks(DdlEdits& edits, const TableLayout& layout) {
  const std::vector<Piece>& pieces = edits.pieces();
  bool follows_kept = false;  // An earlier clause of the same list was kept.
  for (const TableLayout::Clause& clause : layout.clauses) {
    size_t check = clause.first;
    while (check < clause.end && !edits.Has(check, {"CHECK", "("})) ++check;
    follows_kept &= !pieces[clause.first - 1].Is("(");
    if (check == clause.end || clause.column) {
      follows_kept = true;
      if (check < clause.end) edits.Remove(check, AfterParentheses(pieces, check + 1));
    } else if (pieces[clause.first].depth == 0) {
      edits.Replace(clause.first, AfterParentheses(pieces, check + 1), "ALGORITHM = DEFAULT");
    } else if (follows_kept) {
      edits.Remove(clause.first - 1, clause.end);
    } else {
      edits.Remove(clause.first, clause.end + (edits.Has(clause.end, {","}) ? 1 : 0));
    }
  }
}

void RemoveReferences(DdlEdits& edits, const TableLayout::Clause& clause) {
  const std::vector<Piece>& pieces = edits.pieces();
  const std::optional<size_t> first =
      FindWord(pieces, AttributesOf(pieces, clause), {"REFERENCES"});
  if (!first) return;
  size_t end = AfterName(pieces, *first + 1);
  if (edits.Has(end, {"("})) end = AfterParentheses(pieces, end);
  if (edits.Has(end, {"MATCH"})) end += 2;
  while (edits.Has(end, {"ON"}))
    end += edits.Has(end + 2, {"SET"}) || edits.Has(end + 2, {"NO"}) ? 4 : 3;
  edits.Remove(*first, end);
}

// What one server does in place, another may have to do by a copy. The result is the same.
void RelaxAlgorithm(DdlEdits& edits) {
  const std::vector<Piece>& pieces = edits.pieces();
  for (size_t i = 1; i + 1 < pieces.size(); ++i) {
    if (!pieces[i].IsAny({"ALGORITHM", "LOCK"}) || pieces[i - 1].IsAny({"CHANGE", "COLUMN"}))
      continue;
    const size_t value = edits.Has(i + 1, {"="}) ? i + 2 : i + 1;
    if (value < pieces.size() &&
        pieces[value].IsAny({"INSTANT", "INPLACE", "NOCOPY", "NONE", "SHARED"}))
      edits.Replace(value, value + 1, "DEFAULT");
  }
}

}  // namespace

void EditForAnyVersion(DdlEdits& edits, const tsdb::Statement& statement) {
  const std::vector<Piece>& pieces = edits.pieces();
  const uint32_t version = statement.server_version;
  if (const std::optional<TableLayout> layout = LayoutOf(pieces)) {
    if (Predates(version, 80016, 100201)) RemoveChecks(edits, *layout);
    for (const TableLayout::Clause& clause : layout->clauses) {
      if (Predates(version, 90000, 100500)) RemoveReferences(edits, clause);
      if ((statement.sql_mode & tsdb::sql_mode::kMaxDb) != 0 && clause.column &&
          edits.Has(*clause.column + 1, {"TIMESTAMP"}))
        edits.Replace(*clause.column + 1, *clause.column + 2, "DATETIME");
    }
  }
  for (size_t i = 0; i < pieces.size() && Predates(version, 80001, 100801); ++i) {
    if (pieces[i].depth > 0 && pieces[i].Is("DESC")) edits.Remove(i, i + 1);
  }
  // MariaDB has changed what these words mean.
  const bool has_date = !tsdb::IsMariaDb(version) || version < kMariaDb + 110700;
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (pieces[i].Is("LOCALTIME") || (has_date && pieces[i].Is("LOCALTIMESTAMP")))
      edits.Replace(i, i + 1, has_date ? "CURRENT_TIMESTAMP" : "CURRENT_TIME");
  }
  QuoteReservedWords(edits, version);
  RelaxAlgorithm(edits);
}

uint64_t SqlModeFor(const tsdb::Statement& statement, uint32_t target_version) {
  const uint64_t mode = statement.sql_mode;
  const bool from_mariadb = tsdb::IsMariaDb(statement.server_version);
  if (from_mariadb && tsdb::IsMariaDb(target_version)) return mode & ~kNoEngineSubstitution;
  const bool rounds =
      from_mariadb ? (mode & kMariaDbRoundsFractions) != 0 : (mode & kMySqlTruncatesFractions) == 0;
  if (Predates(target_version, 80000, 100401)) return mode & kPortableModes;
  if (tsdb::IsMariaDb(target_version))
    return (mode & kPortableModes) | (rounds ? kMariaDbRoundsFractions : 0);
  return (mode & kPortableModes) | (rounds ? 0 : kMySqlTruncatesFractions);
}

std::string_view MissingSqlMode(const tsdb::Statement& statement, uint32_t target_version) {
  if (!tsdb::IsMariaDb(statement.server_version) || tsdb::IsMariaDb(target_version)) return "";
  if ((statement.sql_mode & tsdb::sql_mode::kOracle) != 0) return "ORACLE";
  return (statement.sql_mode & kMariaDbEmptyStringIsNull) != 0 &&
                 statement.sql.find("''") != std::string::npos
             ? "EMPTY_STRING_IS_NULL"
             : "";
}

}  // namespace millrace::apply
