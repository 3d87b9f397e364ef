#pragma once

#include "server/apply/ddl/ddl_edits.h"

namespace millrace::apply {

// Makes a statement mean on a server of any later version what it meant on its own. It leaves out
// the clauses that its server read and ignored, quotes names that are reserved words by now, and
// lets the target choose how to run an ALTER.
void EditForAnyVersion(DdlEdits& edits, const tsdb::Statement& statement);

// The sql_mode with which a server of `target_version` reads the statement and its values alike.
uint64_t SqlModeFor(const tsdb::Statement& statement, uint32_t target_version);
// The name of a mode that changed the statement's meaning, and that the target lacks; or empty.
std::string_view MissingSqlMode(const tsdb::Statement& statement, uint32_t target_version);

}  // namespace millrace::apply
