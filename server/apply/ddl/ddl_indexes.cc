#include "server/apply/ddl/ddl_indexes.h"

#include <fmt/core.h>

#include <set>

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

}  // namespace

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

}  // namespace millrace::apply
