#pragma once

#include <string>
#include <string_view>

namespace millrace::output::kafka {

// JaasLogin is the account in the value of Java's sasl.jaas.config.
struct JaasLogin {
  bool is_scram = false;  // Else PLAIN.
  std::string username;
  std::string password;
};

// Reads `module flag name=value ...;`. Throws kInvalid, and never repeats its input.
JaasLogin ParseJaas(std::string_view text);

}  // namespace millrace::output::kafka
