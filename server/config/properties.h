#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace millrace::config {

// Property is the value of one key, before its placeholders are expanded.
struct Property {
  std::string value;
  std::string origin;  // "<file>:<line>", "environment" or "command line".
  // `value` with the single backslashes kept, as in "\d", which Java drops though a pattern needs
  // them. Empty if there were none.
  std::string as_typed;
  // These are for a value that was worked out from other keys.
  bool is_expanded = false;
  bool is_secret = false;
  std::string shown_key;  // The key that people have typed, if it is another.
};

using Properties = std::map<std::string, Property, std::less<>>;

// Reads Java's properties syntax from UTF-8. Unlike in Java, blanks at the end of a line never
// count. Throws kInvalid with the file and the line, never with the line's text.
Properties ParseProperties(std::string_view text, std::string_view file_name);

// The bytes of a file of at most 4 MiB. Throws kInvalid.
std::string ReadSmallFile(const std::filesystem::path& path);

std::string_view WithoutByteOrderMark(std::string_view text);

}  // namespace millrace::config
