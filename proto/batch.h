#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// The entries of one get, ready to send.
struct Batch {
  static constexpr int64_t kEmpty = -1;

  int64_t id = kEmpty;
  // Joined, these are the repeated `messages` field of Messages: tags and lengths included.
  std::vector<std::string_view> pieces;
  std::vector<std::shared_ptr<const void>> owners;  // They keep the pieces alive.
};

}  // namespace millrace
