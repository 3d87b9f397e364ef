#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/files.h"

namespace millrace::testing {

inline constexpr std::array<const char*, 8> kGoldenScenarios = {
    "types", "dml", "ddl", "xa", "statement", "compressed", "partial_json", "stall_invisible"};

inline std::string GoldenFile(const std::string& name) {
  return MILLRACE_TEST_DATA "/canal-golden/" + name;
}

inline std::vector<std::string> GoldenLines(const std::string& name) {
  const std::string text = ReadFile(GoldenFile(name));
  std::vector<std::string> lines;
  for (size_t start = 0; start < text.size(); start += lines.back().size() + 1) {
    lines.push_back(text.substr(start, text.find('\n', start) - start));
  }
  return lines;
}

}  // namespace millrace::testing
