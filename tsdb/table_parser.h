#pragma once

#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

namespace millrace::tsdb {

// Reads a CHARACTER SET or COLLATE option of a table or database, if one is next.
bool AcceptCharsetOption(Tokens& in, Charsets& charsets);

// Each reads the rest of a statement: what follows the word TABLE or INDEX.
void ParseCreateTable(Tokens& in, ParsedStatement& out);
void ParseAlterTable(Tokens& in, ParsedStatement& out);
void ParseCreateIndex(Tokens& in, ParsedStatement& out);
void ParseDropIndex(Tokens& in, ParsedStatement& out);

}  // namespace millrace::tsdb
