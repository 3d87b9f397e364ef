#pragma once

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// Edits a statement so that any later server version reads it as the source did. It removes the
// clauses that the source parsed and ignored, quotes names that have become reserved words, and
// lets the target choose how to run an ALTER.
void EditForAnyVersion(DdlEdits& edits, const tsdb::Statement& statement);

// The sql_mode under which the target reads the statement and its values as the source did.
uint64_t SqlModeFor(const tsdb::Statement& statement, uint32_t target_version);
// The name of a mode that changed the statement's meaning, and that the target lacks; or empty.
std::string_view MissingSqlMode(const tsdb::Statement& statement, uint32_t target_version);

}  // namespace millrace::apply
