#pragma once

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// MySQL renames and drops the index that it has made for a foreign key without logging that, and
// SHOW CREATE TABLE does not tell such an index from a declared one. So a copy's plain indexes may
// go by other names than the source's. This fits a statement to the table's `indexes`, by folded
// name and with whether each is unique: one that is missing is not dropped or altered, and a plain
// one makes way for a new one of its name.
void FitToIndexes(DdlEdits& edits, const std::map<std::string, bool>& indexes);

}  // namespace millrace::apply
