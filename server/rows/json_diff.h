#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/rows/json_value.h"
#include "server/rows/text_arena.h"

namespace millrace::rows {

// MySQL makes one diff for each path in a statement. Each may search a whole container.
inline constexpr size_t kMaxJsonDiffs = 100000;

// Turns the diffs of a partial JSON update into the new document. Only the containers on the
// diffs' paths are taken apart, into nodes whose memory is used again.
class JsonPatcher {
 public:
  // Appends the text of the binary `document` with `diffs` applied. Throws kCorrupt, also for a
  // diff that does not fit the document.
  void Append(std::string_view document, std::string_view diffs, TextArena& out,
              JsonStyle style = JsonStyle::kPlain);

 private:
  class ZkPaths;

  static constexpr uint32_t kNone = UINT32_MAX;

  struct Node {
    std::string_view key;
    JsonValue value;
    uint32_t next = kNone;
    uint32_t first_child = kNone;
    uint32_t child_count = 0;
    bool expanded = false;  // Its children, not `value`, say what it holds.
  };

  std::vector<Node> nodes_;
  TextArena keys_;  // Those that paths spell with escapes.
};

// Appends `diffs` as Canal's SQL expression over `column`, such as JSON_REPLACE(j, '$.a', 2).
// Throws kCorrupt.
void AppendJsonExpression(std::string_view column, std::string_view diffs, TextArena& out);

}  // namespace millrace::rows
