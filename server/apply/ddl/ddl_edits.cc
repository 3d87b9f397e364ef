#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {
namespace {

bool IsAt(const std::vector<Piece>& pieces, size_t at,
          std::initializer_list<std::string_view> any) {
  return at < pieces.size() && pieces[at].IsAny(any);
}

size_t AfterCondition(const std::vector<Piece>& pieces, size_t at) {
  if (!IsAt(pieces, at, {"IF"})) return at;
  return at + (IsAt(pieces, at + 1, {"NOT"}) ? 3 : 2);
}

// Returns `at` if a column's definition starts there, and nothing for a key or a constraint.
std::optional<size_t> ColumnAt(const std::vector<Piece>& pieces, size_t at) {
  if (at + 1 >= pieces.size() || !pieces[at].is_name() ||
      pieces[at].IsAny({"CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FOREIGN", "CHECK",
                        "FULLTEXT", "SPATIAL", "PARTITION"}) ||
      pieces[at + 1].IsAny({"FOR", "VERSIONING", "INDEX", "KEY"}))
    return std::nullopt;
  return at;
}

std::vector<size_t> OuterPieces(const std::vector<Piece>& pieces, size_t first, size_t end) {
  std::vector<size_t> outer;
  for (size_t i = first; i < end; ++i) {
    if (pieces[i].depth == pieces[first].depth) outer.push_back(i);
  }
  return outer;
}

std::vector<TableLayout::Clause> SplitAtCommas(const std::vector<Piece>& pieces, size_t first,
                                               size_t end) {
  std::vector<TableLayout::Clause> clauses;
  for (const size_t i : OuterPieces(pieces, first, end)) {
    if (pieces[i].Is(",")) clauses.push_back({std::exchange(first, i + 1), i});
  }
  if (first < end) clauses.push_back({first, end});
  return clauses;
}

void AddList(const std::vector<Piece>& pieces, size_t open, TableLayout& layout) {
  for (TableLayout::Clause clause :
       SplitAtCommas(pieces, open + 1, AfterParentheses(pieces, open) - 1)) {
    clause.column = ColumnAt(pieces, clause.first);
    layout.clauses.push_back(clause);
  }
}

void AddAlterClause(const std::vector<Piece>& pieces, TableLayout::Clause clause,
                    TableLayout& layout) {
  const Piece& verb = pieces[clause.first];
  if (verb.IsAny({"ADD", "MODIFY", "CHANGE"})) {
    const size_t at =
        AfterCondition(pieces, clause.first + (IsAt(pieces, clause.first + 1, {"COLUMN"}) ? 2 : 1));
    if (IsAt(pieces, at, {"("})) return AddList(pieces, at, layout);
    clause.column = ColumnAt(pieces, verb.Is("CHANGE") ? at + 1 : at);
  } else if (!verb.IsAny({"ALTER", "DROP", "RENAME", "ORDER"})) {
    for (const size_t i : OuterPieces(pieces, clause.first, clause.end))
      layout.options.push_back(i);
  }
  layout.clauses.push_back(clause);
}

}  // namespace

bool DdlEdits::Has(size_t at, std::initializer_list<std::string_view> words) const {
  return std::ranges::all_of(words,
                             [&](std::string_view word) { return IsAt(pieces_, at++, {word}); });
}

void DdlEdits::Replace(size_t first, size_t end, std::string_view text) {
  replacements_.try_emplace(first, text);
  for (size_t i = first + 1; i < end; ++i) replacements_.try_emplace(i);
}

std::string DdlEdits::Text() const {
  std::string sql;
  const char* copied = statement_.sql.data();
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const std::string_view spelling = pieces_[i].spelling;
    const auto replacement = replacements_.find(i);
    sql.append(copied, spelling.data())
        .append(replacement == replacements_.end() ? spelling : replacement->second);
    if (const auto insertion = insertions_.find(i); insertion != insertions_.end())
      sql += insertion->second;
    copied = spelling.data() + spelling.size();
  }
  return sql.append(copied, statement_.sql.data() + statement_.sql.size());
}

size_t AfterParentheses(const std::vector<Piece>& pieces, size_t open) {
  size_t at = open + 1;
  while (at < pieces.size() && pieces[at].depth > pieces[open].depth) ++at;
  return at;
}

std::optional<TableLayout> LayoutOf(const std::vector<Piece>& pieces) {
  // MariaDB's SET STATEMENT may stand in front.
  size_t at = 0;
  if (IsAt(pieces, 0, {"SET"})) {
    while (at < pieces.size() && !pieces[at].IsAny({"CREATE", "ALTER"})) ++at;
  }
  if (!IsAt(pieces, at, {"CREATE", "ALTER"})) return std::nullopt;
  const bool creates = pieces[at++].Is("CREATE");
  while (IsAt(pieces, at, {"OR", "REPLACE", "ONLINE", "IGNORE"})) ++at;
  if (!IsAt(pieces, at, {"TABLE"})) return std::nullopt;
  TableLayout layout{.name = AfterCondition(pieces, at + 1)};
  at = AfterName(pieces, layout.name);
  if (!creates) {
    at += IsAt(pieces, at, {"WAIT"}) ? 2 : IsAt(pieces, at, {"NOWAIT"}) ? 1 : 0;
    for (const TableLayout::Clause& clause : SplitAtCommas(pieces, at, pieces.size()))
      AddAlterClause(pieces, clause, layout);
  } else if (IsAt(pieces, at, {"("}) && !IsAt(pieces, at + 1, {"LIKE"})) {
    AddList(pieces, at, layout);
    layout.list_end = AfterParentheses(pieces, at) - 1;
    layout.options = OuterPieces(pieces, *layout.list_end + 1, pieces.size());
  }
  return layout;
}

std::vector<size_t> AttributesOf(const std::vector<Piece>& pieces,
                                 const TableLayout::Clause& clause) {
  return clause.column ? OuterPieces(pieces, *clause.column + 1, clause.end)
                       : std::vector<size_t>();
}

std::optional<size_t> FindWord(const std::vector<Piece>& pieces, const std::vector<size_t>& indexes,
                               std::initializer_list<std::string_view> words) {
  const auto found =
      std::ranges::find_if(indexes, [&](size_t i) { return pieces[i].IsAny(words); });
  return found == indexes.end() ? std::nullopt : std::optional(*found);
}

}  // namespace millrace::apply
