#pragma once

#include <string>
#include <vector>

#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

// These functions parse the parts of a column's definition. They throw kInvalid, as Tokens does.

namespace millrace::tsdb {

bool AcceptCharsetKeyword(Tokens& in);

// Each reads a name and returns its character set as tsdb/charset.h spells it. Some of MariaDB's
// collations go with any character set, and give "".
std::string ParseCharset(Tokens& in);
std::string ParseCollation(Tokens& in);

std::string ParseColumnName(Tokens& in);

// Reads NAME = VALUE, the form of the options that MariaDB's engines define.
bool AcceptEngineOption(Tokens& in);

// Reads a name, a type and all attributes.
ColumnDefinition ParseColumn(Tokens& in);

// These read what follows DEFAULT and REFERENCES. The first returns the names that may be columns.
std::vector<std::string> ParseDefault(Tokens& in);
void SkipReferences(Tokens& in);

}  // namespace millrace::tsdb
