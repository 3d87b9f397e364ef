#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/rows/json_value.h"
#include "server/rows/text_arena.h"

// This header handles partial JSON updates, which MySQL logs as a list of diffs.

namespace millrace::rows {

// This bounds the work, since each diff may search a whole container. MySQL logs one for each path.
inline constexpr size_t kMaxJsonDiffs = 100000;

// JsonPatcher applies the diffs of a partial JSON update to the old document. It takes apart only
// the containers on their paths. A RowReader owns one, and reuses its memory on one thread.
class JsonPatcher {
 public:
  // Appends the text of the binary `document` with `diffs` applied. Throws kCorrupt, also for a
  // diff that does not fit the document.
  void Append(std::string_view document, std::string_view diffs, TextArena& out,
              JsonStyle style = JsonStyle::kPlain);

 private:
  class Tree;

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
  TextArena keys_;  // The keys that paths spell with escapes.
};

// Appends `diffs` as Canal's SQL expression over `column`, such as JSON_REPLACE(j, '$.a', 2).
// Throws kCorrupt.
void AppendJsonExpression(std::string_view column, std::string_view diffs, TextArena& out);

}  // namespace millrace::rows
