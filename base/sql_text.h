#pragma once

#include <string>
#include <string_view>

// These functions quote names and text for the SQL that Millrace sends to MySQL and MariaDB.

namespace millrace {

inline std::string QuoteName(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

// The session must use UTF-8 and allow backslash escapes, as mysql::SessionSetUp arranges. NUL,
// line ends and Ctrl-Z are escaped so that the statement stays readable in the server's logs.
inline std::string QuoteText(std::string_view text) {
  std::string quoted = "'";
  quoted.reserve(text.size() + 2);
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += c;
    switch (c) {
      case '\0':
        quoted += "\\0";
        break;
      case '\n':
        quoted += "\\n";
        break;
      case '\r':
        quoted += "\\r";
        break;
      case '\x1a':
        quoted += "\\Z";
        break;
      default:
        quoted += c;
    }
  }
  quoted += '\'';
  return quoted;
}

}  // namespace millrace
