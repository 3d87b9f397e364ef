#include "tsdb/mentions.h"

#include "base/error.h"
#include "tsdb/fold_case.h"
#include "tsdb/tokens.h"

namespace millrace::tsdb {

Mentions::Mentions(const Statement& statement)
    : names_{FoldCase(statement.database)}, is_readable_(!statement.charset_in_doubt) {
  try {
    // Strings count too, since double quotes make a name under another sql_mode.
    for (Tokens in(statement); !in.AtEnd(); names_.insert(FoldCase(in.Take().text))) {
      is_about_databases_ |= in.IsAny({"DATABASE", "DATABASES", "SCHEMA", "TABLES"});
      renames_table_ |= in.Is("RENAME") && !in.IsAny({"COLUMN", "INDEX", "KEY"}, 1);
    }
  } catch (const Error&) {
    is_readable_ = false;
  }
}

bool Mentions::MayConcernDatabase(const std::string& name) const {
  return !is_readable_ || (is_about_databases_ && Has(name));
}

bool Mentions::MayConcern(const TableName& name) const {
  return MayConcernDatabase(name.database) || (Has(name.database) && Has(name.table));
}

bool Mentions::Has(const std::string& name) const { return names_.contains(FoldCase(name)); }

}  // namespace millrace::tsdb
