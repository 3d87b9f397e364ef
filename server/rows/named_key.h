#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tsdb/table.h"

// A "named key" identifies a row by its key's columns and their values. An output makes one for a
// row that it sets aside, since it knows neither the order of the source's index, nor whether the
// table will still have that key at a retry. It is stored, so keep its form. It starts with a byte
// that no packed key of a snapshot::KeyedTable starts with, and can stand in the place of one.

namespace millrace::rows {

struct KeyPart {
  std::string_view name;
  std::string_view mysql_type;
  std::string_view charset;  // Of `value`. It matters only if the column holds strings.
  std::string value;         // A string's bytes; otherwise its delivered text, in UTC.
};

// Returns nothing if there are no parts, or if they are too long to store.
std::optional<std::string> NamedKey(std::span<const KeyPart> parts);
bool IsNamedKey(std::string_view key);

// Returns the values of these columns, in the form of rows::SelectedForm. Returns nothing unless
// the key has just these columns, with the same types. Throws kCorrupt for a damaged key.
std::optional<std::string> SelectedKey(std::string_view named_key,
                                       std::span<const tsdb::Column* const> columns);

// Adds "name=value" to a key for people, from a delivered text. A long value is cut.
void ShowKeyPart(std::string& shown, std::string_view name, std::string_view text, bool is_binary);

}  // namespace millrace::rows
