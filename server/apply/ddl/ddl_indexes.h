#pragma once

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// Fits a statement to the target table's `indexes` (folded name -> is unique): a missing index is
// not dropped or altered, and a plain one is dropped to make way for a new one of its name.
//
// A copy's plain indexes may have other names than the source's. MySQL renames and drops the index
// that it made for a foreign key without logging that, and SHOW CREATE TABLE does not mark it.
void FitToIndexes(DdlEdits& edits, const std::map<std::string, bool>& indexes);

}  // namespace millrace::apply
