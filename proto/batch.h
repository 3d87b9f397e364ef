#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace millrace {

// Batch holds the entries that answer one get, ready to send.
struct Batch {
  static constexpr int64_t kEmpty = -1;

  int64_t id = kEmpty;
  // Concatenated, these form the repeated `messages` field of Messages, with tags and lengths.
  std::vector<std::string_view> pieces;
  std::vector<std::shared_ptr<const void>> owners;  // They keep the pieces alive.
};

}  // namespace millrace
