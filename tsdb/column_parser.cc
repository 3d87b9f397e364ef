#include "tsdb/column_parser.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "tsdb/charset.h"
#include "tsdb/sql_mode.h"

namespace millrace::tsdb {
namespace {

using enum ColumnType;

struct TypeName {
  std::initializer_list<const char*> spellings;
  ColumnType type;
  std::string_view charset;  // If the name implies one.
};

// The first match wins, so "CHAR VARYING" must come before "CHAR".
constexpr TypeName kTypeNames[] = {
    {{"INT", "INTEGER", "INT4"}, kInt},
    {{"VARCHAR", "VARCHARACTER", "CHAR VARYING", "CHARACTER VARYING"}, kVarchar},
    {{"BIGINT", "INT8", "SERIAL"}, kBigInt},
    {{"TINYINT", "INT1", "BOOL", "BOOLEAN"}, kTinyInt},
    {{"SMALLINT", "INT2"}, kSmallInt},
    {{"MEDIUMINT", "MIDDLEINT", "INT3"}, kMediumInt},
    {{"DECIMAL", "DEC", "NUMERIC", "FIXED"}, kDecimal},
    {{"FLOAT", "FLOAT4"}, kFloat},
    {{"DOUBLE PRECISION", "DOUBLE", "FLOAT8 PRECISION", "FLOAT8", "REAL"}, kDouble},
    {{"BIT"}, kBit},
    {{"DATE"}, kDate},
    {{"DATETIME"}, kDateTime},
    {{"TIMESTAMP"}, kTimestamp},
    {{"TIME"}, kTime},
    {{"YEAR", "SQL_TSI_YEAR"}, kYear},
    {{"CHAR", "CHARACTER"}, kChar},
    {{"NATIONAL CHAR VARYING", "NATIONAL CHARACTER VARYING"}, kVarchar, "utf8mb3"},
    {{"NATIONAL VARCHAR", "NATIONAL VARCHARACTER", "NVARCHAR"}, kVarchar, "utf8mb3"},
    {{"NCHAR VARCHAR", "NCHAR VARCHARACTER", "NCHAR VARYING"}, kVarchar, "utf8mb3"},
    {{"NATIONAL CHAR", "NATIONAL CHARACTER", "NCHAR"}, kChar, "utf8mb3"},
    {{"BINARY"}, kChar, "binary"},
    {{"VARBINARY"}, kVarchar, "binary"},
    {{"TINYTEXT"}, kTinyBlob},
    {{"TEXT"}, kBlob},
    {{"MEDIUMTEXT"}, kMediumBlob},
    {{"LONGTEXT"}, kLongBlob},
    {{"TINYBLOB"}, kTinyBlob, "binary"},
    {{"BLOB"}, kBlob, "binary"},
    {{"MEDIUMBLOB", "LONG VARBINARY"}, kMediumBlob, "binary"},
    {{"LONGBLOB"}, kLongBlob, "binary"},
    {{"LONG CHAR VARYING", "LONG CHARACTER VARYING"}, kMediumBlob},
    {{"LONG VARCHAR", "LONG VARCHARACTER", "LONG"}, kMediumBlob},
    {{"ENUM"}, kEnum},
    {{"SET"}, kSet},
    {{"JSON"}, kJson},
    {{"VECTOR"}, kVector},
    {{"GEOMETRY", "POINT", "LINESTRING", "POLYGON"}, kGeometry},
    {{"MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON"}, kGeometry},
    {{"GEOMETRYCOLLECTION", "GEOMCOLLECTION"}, kGeometry},
    {{"UUID"}, kUuid},
    {{"INET4"}, kInet4},
    {{"INET6"}, kInet6},
};

constexpr uint32_t kFloatBits = 24;
constexpr uint32_t kFirstWithUtf8Alias = kMariaDb + 100601;

const TypeName& ParseTypeName(Tokens& in, std::string& spelling) {
  for (const TypeName& name : kTypeNames) {
    for (const std::string_view phrase : name.spellings) {
      if (!in.Is(phrase)) continue;
      spelling = in.Take().text;
      for (const char c : phrase) {
        if (c == ' ') spelling += ' ' + in.Take().text;
      }
      return name;
    }
  }
  in.Reject();
}

void ParseLabels(Tokens& in, std::string& text) {
  in.Expect("(");
  text += '(';
  do {
    if (in.Peek().kind == TokenKind::kNumber) {
      text += in.Take().text;
    } else {
      if (in.Peek().kind != TokenKind::kString) in.Reject();
      text += '\'';
      for (const char c : in.Take().text) text.append(c == '\'' ? 2 : 1, c);
      text += '\'';
    }
    text += ',';
  } while (in.Accept(","));
  in.Expect(")");
  text.back() = ')';
}

void ParseSizes(Tokens& in, ColumnDefinition& definition) {
  Column& column = definition.column;
  std::optional<uint32_t> size;
  std::optional<uint32_t> scale;
  if (in.Accept("(")) {
    size = in.Integer();
    if (in.Accept(",")) scale = in.Integer();
    in.Expect(")");
    if (column.type == kFloat && !scale && *size > kFloatBits) {
      column.type = kDouble;
      column.type_text = "double";
    }
    column.type_text += scale ? fmt::format("({},{})", *size, *scale) : fmt::format("({})", *size);
  }
  switch (column.type) {
    case kDecimal:
      column.length = size.value_or(0) == 0 ? 10 : *size;
      column.scale = scale.value_or(0);
      break;
    case kBit:
      column.length = std::max(size.value_or(1), 1U);  // MariaDB reads BIT(0) as BIT(1).
      break;
    case kVector:
      if (!IsMariaDb(in.statement())) break;
      // MariaDB stores and logs it as the VARBINARY of its floats.
      if (!size || *size > UINT16_MAX) in.Reject();
      column.type = kVarchar;
      column.charset = "binary";
      column.length = *size * sizeof(float);
      break;
    case kChar:
      column.length = size.value_or(1);
      break;
    case kVarchar:
      if (!size) in.Reject();
      column.length = *size;
      break;
    case kDateTime:
    case kTimestamp:
    case kTime:
      column.scale = size.value_or(0);
      break;
    case kBlob:
      // 5.7 and MariaDB read TEXT(0) as TEXT.
      if (size != 0 || !(IsBefore80(in.statement()) || IsMariaDb(in.statement()))) {
        definition.blob_length = size;
      }
      break;
    default:
      break;
  }
}

void ParseSign(Tokens& in, Column& column) {
  bool is_unsigned = false;
  bool zerofill = false;
  while (in.IsAny({"SIGNED", "UNSIGNED", "ZEROFILL"})) {
    is_unsigned |= !in.Is("SIGNED");
    zerofill |= in.Is("ZEROFILL");
    in.Take();
  }
  if (is_unsigned) column.type_text += " unsigned";
  if (zerofill) column.type_text += " zerofill";
  column.is_unsigned |= is_unsigned && column.type != kYear;
}

void ParseTypeCharset(Tokens& in, Column& column) {
  in.Accept("BINARY");  // Picks a collation of the character set, not the character set "binary".
  if (in.Accept("ASCII")) {
    column.charset = "latin1";
  } else if (in.Accept("UNICODE")) {
    column.charset = "ucs2";
  } else if (in.Accept("BYTE")) {
    column.charset = "binary";
  } else if (AcceptCharsetKeyword(in)) {
    column.charset = ParseCharset(in);
  }
  in.Accept("BINARY");
}

// The model ignores COMPRESSED, since table maps tell which columns are compressed.
bool AcceptCompressed(Tokens& in) {
  if (!in.Accept("COMPRESSED")) return false;
  if (in.Accept("=")) in.Name();
  return true;
}

void ParseType(Tokens& in, ColumnDefinition& definition) {
  Column& column = definition.column;
  const TypeName& name = ParseTypeName(in, column.type_text);
  const uint64_t mode = in.statement().sql_mode;
  column.type = name.type;
  column.charset = name.charset;
  column.is_unsigned = column.auto_increment = EqualsIgnoringCase(column.type_text, "SERIAL");
  if (EqualsIgnoringCase(column.type_text, "REAL") && (mode & sql_mode::kRealAsFloat) != 0) {
    column.type = kFloat;
  }
  if (name.type == kTimestamp && (mode & sql_mode::kMaxDb) != 0) column.type = kDateTime;
  if (name.type == kJson && IsMariaDb(in.statement())) {
    column.type = kLongBlob;
    column.charset = "utf8mb4";
  }

  if (column.type == kEnum || column.type == kSet) {
    ParseLabels(in, column.type_text);
  } else {
    ParseSizes(in, definition);
  }
  AcceptCompressed(in);
  if (HasCharset(column.type)) {
    ParseTypeCharset(in, column);
  } else {
    ParseSign(in, column);
  }
}

bool AcceptNow(Tokens& in) {
  if (!in.AcceptAny({"CURRENT_TIMESTAMP", "NOW", "LOCALTIME", "LOCALTIMESTAMP"})) return false;
  if (in.Is("(")) in.SkipBrackets();
  return true;
}

bool AcceptVersioning(Tokens& in, ColumnDefinition& definition) {
  if (in.Accept("WITH SYSTEM VERSIONING")) {
    definition.is_versioned = true;
  } else if (in.AcceptAny({"GENERATED ALWAYS AS ROW START", "AS ROW START"})) {
    definition.column.is_row_start = true;
  } else if (in.AcceptAny({"GENERATED ALWAYS AS ROW END", "AS ROW END"})) {
    definition.column.is_row_end = true;
  } else {
    return in.Accept("WITHOUT SYSTEM VERSIONING");
  }
  return true;
}

// Reads from "(" to its ")", and returns the names between them, except those of functions.
std::vector<std::string> ParseExpression(Tokens& in) {
  std::vector<std::string> names;
  in.Expect("(");
  for (size_t depth = 1; depth > 0; in.Take()) {
    if (in.Is("(")) ++depth;
    if (in.Is(")")) --depth;
    if (in.IsName() && !in.Is("(", 1)) names.push_back(in.Peek().text);
  }
  return names;
}

// MariaDB needs no brackets around a column, a variable or a call.
std::vector<std::string> ParseBareDefault(Tokens& in) {
  const bool is_no_column = in.AcceptAny({"NEXT VALUE FOR", "PREVIOUS VALUE FOR", "@ @", "@"});
  if (in.Is("CASE")) in.Reject();
  std::string name = ParseColumnName(in);
  if (in.Is("(")) return ParseExpression(in);
  if (is_no_column) return {};
  return {std::move(name)};
}

bool AcceptAttribute(Tokens& in, ColumnDefinition& definition) {
  Column& column = definition.column;
  definition.not_null |= in.Is("NOT NULL");
  if (in.AcceptAny({"NOT NULL ENABLE", "NOT NULL", "NULL", "NOT SECONDARY", "VIRTUAL", "STORED",
                    "PERSISTENT", "ENFORCED", "NOT ENFORCED"}) ||
      AcceptVersioning(in, definition) || AcceptCompressed(in)) {
    return true;
  }
  if (in.AcceptAny({"UNIQUE KEY", "UNIQUE"})) {
    definition.is_unique = true;
  } else if (in.AcceptAny({"PRIMARY KEY", "KEY"})) {
    column.in_primary_key = true;
  } else if (in.AcceptAny({"AUTO_INCREMENT", "SERIAL DEFAULT VALUE"})) {
    column.auto_increment = true;
  } else if (in.IsAny({"VISIBLE", "INVISIBLE"})) {
    column.invisible = in.Is("INVISIBLE");
    in.Take();
  } else if (in.Accept("DEFAULT")) {
    std::ranges::move(ParseDefault(in), std::back_inserter(column.inputs));
  } else if (in.Accept("ON UPDATE")) {
    if (!AcceptNow(in)) in.Reject();
  } else if (in.Accept("COLLATE")) {
    std::string charset = ParseCollation(in);
    if (HasCharset(column.type) && column.charset.empty()) column.charset = std::move(charset);
  } else if (in.AcceptAny({"GENERATED ALWAYS AS", "AS"})) {
    column.is_generated = true;
    column.inputs = ParseExpression(in);
  } else if (in.AcceptAny({"CHECK", "CONSTRAINT CHECK"})) {
    in.SkipBrackets();
  } else if (in.Accept("CONSTRAINT")) {
    in.Name();
    in.Expect("CHECK");
    in.SkipBrackets();
  } else if (in.Accept("WITH COMPRESSION_DICTIONARY")) {
    in.Name();  // Percona Server logs the values uncompressed.
  } else if (in.Accept("REFERENCES")) {
    SkipReferences(in);
  } else {
    return in.AcceptOption({"COMMENT", "COLUMN_FORMAT", "STORAGE", "SRID", "ENGINE_ATTRIBUTE",
                            "SECONDARY_ENGINE_ATTRIBUTE"}) ||
           AcceptEngineOption(in);
  }
  return true;
}

std::string NameOf(const Charset* charset, Tokens& in) {
  if (charset == nullptr) in.Reject();
  const std::string spelling = ToLower(in.Take().text);
  const bool is_alias = spelling == "utf8" || spelling.starts_with("utf8_");
  return std::string(is_alias && in.statement().server_version >= kFirstWithUtf8Alias
                         ? kEitherUtf8
                         : charset->name);
}

}  // namespace

bool AcceptCharsetKeyword(Tokens& in) {
  return in.AcceptAny({"CHARSET", "CHARACTER SET", "CHAR SET"});
}

std::string ParseCharset(Tokens& in) { return NameOf(FindCharset(in.Peek().text), in); }

std::string ParseCollation(Tokens& in) {
  if (IsMariaDb(in.statement()) &&
      (in.Is("DEFAULT") || ToLower(in.Peek().text).starts_with("uca1400_"))) {
    in.Take();
    return "";
  }
  return NameOf(CharsetOfCollation(in.Peek().text), in);
}

bool AcceptEngineOption(Tokens& in) {
  if (!IsMariaDb(in.statement()) || !in.IsName() || !in.Is("=", 1) ||
      in.IsAny({"RENAME", "ALGORITHM", "LOCK"})) {
    return false;
  }
  in.Take();
  in.Take();
  in.Value();
  return true;
}

std::string ParseColumnName(Tokens& in) {
  in.Accept(".");  // 5.7 lets the table and its database come first.
  std::string name = in.Name();
  while (in.Accept(".")) name = in.Name();
  return name;
}

ColumnDefinition ParseColumn(Tokens& in) {
  ColumnDefinition definition;
  definition.column.name = ParseColumnName(in);
  ParseType(in, definition);
  while (AcceptAttribute(in, definition)) {
  }
  return definition;
}

std::vector<std::string> ParseDefault(Tokens& in) {
  if (in.Is("(")) return ParseExpression(in);
  if (in.AcceptAny({"NULL", "TRUE", "FALSE", "\\ N"}) || AcceptNow(in)) return {};
  const Token& token = in.Peek();
  const bool is_charset = token.kind == TokenKind::kWord && token.text.starts_with('_') &&
                          FindCharset(std::string_view(token.text).substr(1)) != nullptr;
  const bool is_temporal =
      in.IsAny({"DATE", "TIME", "TIMESTAMP"}) && in.Peek(1).kind == TokenKind::kString;
  if (is_charset || is_temporal || in.IsAny({"+", "-"})) in.Take();
  if (IsMariaDb(in.statement()) && (in.IsName() || in.Is("@"))) return ParseBareDefault(in);
  if (in.Peek().kind == TokenKind::kNumber) {
    in.Take();
    return {};
  }
  if (in.Peek().kind != TokenKind::kString) in.Reject();
  while (in.Peek().kind == TokenKind::kString) in.Take();
  return {};
}

void SkipReferences(Tokens& in) {
  ParseColumnName(in);  // A table, but one that needs no default database.
  if (in.Is("(")) in.SkipBrackets();
  if (in.Accept("MATCH")) in.ExpectAny({"FULL", "PARTIAL", "SIMPLE"});
  while (in.AcceptAny({"ON DELETE", "ON UPDATE"})) {
    in.ExpectAny({"RESTRICT", "CASCADE", "SET NULL", "NO ACTION", "SET DEFAULT"});
  }
}

}  // namespace millrace::tsdb
