#pragma once

#include <functional>

#include "server/apply/ddl/ddl_edits.h"
#include "tsdb/charset.h"

namespace millrace::apply {

// A Collation is one of the source's collations, under the name that the target has for it.
struct Collation {
  const tsdb::Charset* charset = nullptr;
  std::string name;  // Empty if the target lacks it.

  std::string ToSql() const;  // As an option of a table or a database.
};

// SourceCollations gives the source's defaults at a statement. Each is looked up only if needed.
struct SourceCollations {
  std::function<Collation(const tsdb::Charset&)> of_charset;
  std::function<std::optional<Collation>()> of_database;
  bool national_varies = false;  // NCHAR and UNICODE may not have had their usual collations.
};

// Spells out the character set and collation wherever the statement relies on a server's defaults.
void NameCollations(DdlEdits& edits, tsdb::StatementKind kind, const SourceCollations& source);

// The collation that options or attributes give, as SHOW CREATE TABLE prints them; or empty.
std::string PrintedCollation(const std::vector<Piece>& pieces, const std::vector<size_t>& scope);

}  // namespace millrace::apply
