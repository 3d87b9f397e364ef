#pragma once

#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

// These functions parse DDL on tables, indexes and sequences. They throw kInvalid, as Tokens does.

namespace millrace::tsdb {

// Reads a CHARACTER SET or COLLATE option of a table or database, if one is next.
bool AcceptCharsetOption(Tokens& in, Charsets& charsets);

// Reads MariaDB's limit on the wait for a lock, if one is next.
void SkipWait(Tokens& in);

// Reads MariaDB's SET STATEMENT ... FOR. Returns whether it sets the sql_mode.
bool SkipStatementSettings(Tokens& in);

// Each reads the rest of a statement: what follows the word TABLE, INDEX or SEQUENCE.
void ParseCreateTable(Tokens& in, ParsedStatement& out);
void ParseAlterTable(Tokens& in, ParsedStatement& out);
void ParseCreateIndex(Tokens& in, bool is_unique, ParsedStatement& out);
void ParseDropIndex(Tokens& in, ParsedStatement& out);
void ParseCreateSequence(Tokens& in, ParsedStatement& out);
void ParseAlterSequence(Tokens& in, ParsedStatement& out);

}  // namespace millrace::tsdb
