#include "server/config/properties.h"

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "server/config/value_reader.h"

// Parses a file and expands its first values. Nothing that is shown may hold the secret, which the
// file can only reach through a placeholder.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace millrace::config;
  static const std::string secret = "\xff\xfe";  // No file can spell it.
  static const Properties environment = {{"DB_PASSWORD", {secret, "environment"}}};
  std::string shown;
  try {
    const Properties file = ParseProperties({reinterpret_cast<const char*>(data), size}, "file");
    const ValueReader reader({&environment, &file}, "example");
    int count = 0;
    for (auto entry = file.begin(); entry != file.end() && count < 8; ++entry, ++count) {
      shown += reader.Peek(entry->first).Describe("");
    }
  } catch (const millrace::Error& error) {
    shown += error.what();
  }
  if (shown.find(secret) != std::string::npos) std::abort();
  return 0;
}
