#include "server/apply/ddl/ddl_collations.h"

#include <fmt/core.h>

#include <numeric>

#include "base/sql_text.h"

namespace millrace::apply {
namespace {

// A CHARACTER SET or COLLATE clause.
struct Naming {
  size_t first;
  size_t value;
};

// `scope` is the options of a table or database, or the attributes of a column.
std::vector<Naming> NamingsIn(const std::vector<Piece>& pieces, const std::vector<size_t>& scope,
                              bool of_charsets) {
  std::vector<Naming> found;
  for (const size_t i : scope) {
    size_t value = i + 1;
    if (value >= pieces.size()) break;
    if (of_charsets && pieces[i].IsAny({"CHARACTER", "CHAR"}) && pieces[value].Is("SET")) {
      ++value;
    } else if (!pieces[i].Is(of_charsets ? "CHARSET" : "COLLATE")) {
      continue;
    }
    if (value < pieces.size() && pieces[value].Is("=")) ++value;
    if (value < pieces.size() && (!of_charsets || pieces[value].Is("DEFAULT") ||
                                  tsdb::FindCharset(pieces[value].token.text) != nullptr))
      found.push_back({i, value});
  }
  return found;
}

std::string CollateClause(const Collation& collation) {
  return collation.name.empty() ? "" : " COLLATE " + QuoteName(collation.name) + " ";
}

// Returns whether the scope names a character set.
bool CompleteCharsets(DdlEdits& edits, const std::vector<size_t>& scope,
                      const SourceCollations& source) {
  const std::vector<Piece>& pieces = edits.pieces();
  const std::vector<Naming> charsets = NamingsIn(pieces, scope, true);
  const std::vector<Naming> collations = NamingsIn(pieces, scope, false);
  for (const auto& [first, value] : charsets) {
    if (pieces[value].Is("DEFAULT")) {
      if (const std::optional<Collation> inherited = source.of_database()) {
        edits.Replace(value, value + 1, std::string(inherited->charset->name));
        if (collations.empty()) edits.InsertAfter(value, CollateClause(*inherited));
      }
      continue;
    }
    const tsdb::Charset& charset = *tsdb::FindCharset(pieces[value].token.text);
    if (charset.name == "binary" || FindWord(pieces, scope, {"BINARY"})) continue;
    if (collations.empty()) {
      edits.InsertAfter(value, CollateClause(source.of_charset(charset)));
    } else if (const size_t named = collations[0].value; pieces[named].Is("DEFAULT")) {
      if (const std::string name = source.of_charset(charset).name; !name.empty())
        edits.Replace(named, named + 1, name);
    }
  }
  return !charsets.empty();
}

void CompleteNationalType(DdlEdits& edits, const std::vector<size_t>& attributes,
                          const SourceCollations& source) {
  const std::vector<Piece>& pieces = edits.pieces();
  if (attributes.empty() || FindWord(pieces, attributes, {"COLLATE", "BINARY"})) return;
  size_t end = attributes[0] + 1;
  while (end < pieces.size() && pieces[end].IsAny({"CHAR", "CHARACTER", "VARCHAR", "VARYING"}))
    ++end;
  if (edits.Has(end, {"("})) end = AfterParentheses(pieces, end);
  if (edits.Has(end, {"UNICODE"})) {
    edits.InsertAfter(end, CollateClause(source.of_charset(*tsdb::FindCharset("ucs2"))));
  } else if (pieces[attributes[0]].IsAny({"NATIONAL", "NCHAR", "NVARCHAR"})) {
    edits.InsertAfter(end - 1, CollateClause(source.of_charset(*tsdb::FindCharset("utf8mb3"))));
  }
}

// Gives a new table or database the default that it inherited on the source. A COLLATE clause does
// not always imply a character set: MariaDB's uca1400_ai_ci, for one, suits several.
void Inherit(DdlEdits& edits, const std::vector<size_t>& options, size_t after,
             const SourceCollations& source) {
  const std::vector<Naming> collations = NamingsIn(edits.pieces(), options, false);
  if (!collations.empty() &&
      tsdb::CharsetOfCollation(edits.pieces()[collations[0].value].token.text) != nullptr)
    return;
  std::optional<Collation> inherited = source.of_database();
  if (!inherited) return;
  if (!collations.empty()) inherited->name.clear();
  edits.InsertAfter(after, inherited->ToSql());
}

}  // namespace

std::string Collation::ToSql() const {
  return fmt::format(" CHARACTER SET {} {}", charset->name, CollateClause(*this));
}

void NameCollations(DdlEdits& edits, tsdb::StatementKind kind, const SourceCollations& source) {
  const std::vector<Piece>& pieces = edits.pieces();
  if (kind == tsdb::StatementKind::kCreateDatabase || kind == tsdb::StatementKind::kAlterDatabase) {
    std::vector<size_t> options(pieces.size());
    std::iota(options.begin(), options.end(), 0);
    const size_t last = pieces.size() - (pieces.back().Is(";") ? 2 : 1);
    if (!CompleteCharsets(edits, options, source) && kind == tsdb::StatementKind::kCreateDatabase)
      Inherit(edits, options, last, source);
    return;
  }
  const std::optional<TableLayout> layout = LayoutOf(pieces);
  if (!layout) return;
  for (const TableLayout::Clause& clause : layout->clauses) {
    const std::vector<size_t> attributes = AttributesOf(pieces, clause);
    if (!CompleteCharsets(edits, attributes, source) && source.national_varies)
      CompleteNationalType(edits, attributes, source);
  }
  if (!CompleteCharsets(edits, layout->options, source) && layout->list_end)
    Inherit(edits, layout->options, *layout->list_end, source);
}

std::string PrintedCollation(const std::vector<Piece>& pieces, const std::vector<size_t>& scope) {
  if (const std::vector<Naming> named = NamingsIn(pieces, scope, false); !named.empty())
    return pieces[named[0].value].token.text;
  for (const Naming& named : NamingsIn(pieces, scope, true)) {
    if (const tsdb::Charset* charset = tsdb::FindCharset(pieces[named.value].token.text))
      return tsdb::DefaultCollation(*charset, "");
  }
  return "";
}

}  // namespace millrace::apply
