#pragma once

#include <functional>
#include <string>

namespace millrace::snapshot {

// The bytes of SHOW CREATE TABLE as UTF-8. A literal in an expression is printed in its own
// character set, such as _latin1'...', and MySQL 5.7 prints a binary default as it is. If such a
// literal is not UTF-8, it is spelt in hex.
std::string PrintedAsUtf8(std::string bytes);

// A server may print a character beyond U+FFFF in a column's default as '?'. So each default that
// has one is spelt in hex instead, if `hex_of` gives that for the column's name.
std::string WithExactDefaults(std::string text,
                              const std::function<std::string(const std::string&)>& hex_of);

}  // namespace millrace::snapshot
