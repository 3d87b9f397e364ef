#include "server/config/key_readers.h"

#include <cctype>

namespace millrace::config {
namespace {

// Finds U+0300 to U+036F, or a kana's voicing mark. To MySQL, an "e" with a combining accent and
// the single character "é" are different names.
bool HasCombiningMark(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if ((text >= "\u0300" && text < "\u0370") || (text >= "\u3099" && text < "\u309b")) return true;
  }
  return false;
}

// In a list of exact names, "\." can only mean a dot, but "\d" was meant as a pattern. Java reads
// it as "d", so the item would match nothing, and fail to hide its column.
std::string ReadExactNames(ValueReader& reader, const std::string& key) {
  const Value value = ReadNameList(reader, key);
  const std::string typed = reader.AsTyped(key);
  for (size_t at = typed.find('\\'); at != std::string::npos; at = typed.find('\\', at + 1)) {
    if (std::isalnum(static_cast<unsigned char>(typed[at + 1])) == 0) continue;
    value.Refuse(fmt::format(
        "a properties file drops the backslash of '{}', and this key takes no patterns; list each "
        "table and column by its exact name",
        typed.substr(at, 2)));
  }
  return value.text;
}

}  // namespace

Value ReadNameList(ValueReader& reader, const std::string& key) {
  Value value = reader.Read(key);
  const std::string& text = value.text;
  if (HasCombiningMark(text))
    value.Refuse("it has an accent as a character of its own; type it composed (Unicode NFC)");
  for (const std::string_view quote : {"\"", "'", "`", "\u201c", "\u2018"}) {
    if (text.starts_with(quote))
      value.Refuse("a quote would count as a part of the first name; remove the quotes");
  }
  if (text.find("\uff0c") != std::string::npos)
    value.Refuse("a full-width comma does not separate items; type a plain one");
  return value;
}

filter::FilterSettings ReadFilter(ValueReader& reader) {
  const std::string prefix = "canal.instance.filter.";
  const bool drop_rows = reader.Flag(prefix + "rows");
  return {.tables = ReadNameList(reader, prefix + "regex").text,
          .black_tables = ReadNameList(reader, prefix + "black.regex").text,
          .columns = ReadExactNames(reader, prefix + "field"),
          .black_columns = ReadExactNames(reader, prefix + "black.field"),
          .masks = ReadExactNames(reader, "millrace.instance.mask"),
          .mask_secret = reader.Read("millrace.instance.mask.secret").text,
          .drop_query_dml = reader.Flag(prefix + "query.dml"),
          .drop_query_ddl = reader.Flag(prefix + "query.ddl"),
          .drop_query_dcl = reader.Flag(prefix + "query.dcl"),
          .drop_inserts = reader.Flag(prefix + "dml.insert") || drop_rows,
          .drop_updates = reader.Flag(prefix + "dml.update") || drop_rows,
          .drop_deletes = reader.Flag(prefix + "dml.delete") || drop_rows,
          .drop_transaction_markers = reader.Flag(prefix + "transaction.entry"),
          .future_tables = ReadExactNames(reader, "millrace.instance.mask.future"),
          .tables_as_typed = reader.AsTyped(prefix + "regex"),
          .black_tables_as_typed = reader.AsTyped(prefix + "black.regex")};
}

}  // namespace millrace::config
