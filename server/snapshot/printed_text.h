#pragma once

#include <functional>
#include <string>

namespace millrace::snapshot {

// Converts the output of SHOW CREATE TABLE to UTF-8. A server prints a literal in an expression in
// its own character set, such as _latin1'...', and MySQL 5.7 prints a binary default as it is. Such
// a literal is rewritten in hex if it is not UTF-8.
std::string PrintedAsUtf8(std::string bytes);

// Rewrites in hex each default that contains '?', which a server may print for a character beyond
// U+FFFF. `hex_of` takes the column's name, and returns an empty string to leave the default alone.
std::string WithExactDefaults(std::string text,
                              const std::function<std::string(const std::string&)>& hex_of);

}  // namespace millrace::snapshot
