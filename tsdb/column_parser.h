#pragma once

#include <string>
#include <vector>

#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

namespace millrace::tsdb {

bool AcceptCharsetKeyword(Tokens& in);

// Each reads a name and returns its character set as tsdb/charset.h spells it. Some of MariaDB's
// collations go with any character set, and give "".
std::string ParseCharset(Tokens& in);
std::string ParseCollation(Tokens& in);

std::string ParseColumnName(Tokens& in);

// Reads NAME = VALUE, the form of the options that MariaDB's engines define.
bool AcceptEngineOption(Tokens& in);

// A name, a type and all attributes.
ColumnDefinition ParseColumn(Tokens& in);

// Each reads what follows its keyword. A default gives the names in it that may be columns.
std::vector<std::string> ParseDefault(Tokens& in);
void SkipReferences(Tokens& in);

}  // namespace millrace::tsdb
