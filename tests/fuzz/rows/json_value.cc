// Input: the size of a binary JSON document in two bytes, the document, and diffs for it.

#include <cstdlib>
#include <vector>

#include "base/byte_reader.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/json_diff.h"

namespace {

using millrace::rows::TextArena;

template <typename Append>
void Check(size_t input_size, Append append) {
  TextArena arena;
  try {
    append(arena);
  } catch (const millrace::Error& error) {
    if (error.kind() != millrace::ErrorKind::kCorrupt) std::abort();
    return;
  }
  const std::string_view text = arena.Finish();
  if (!millrace::rows::IsUtf8(text) || text.size() > 16 * input_size) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  millrace::ByteReader in({reinterpret_cast<const char*>(data), size});
  const size_t claimed = in.U16();
  // A copy, so that a read past its end is seen.
  const std::string_view first = in.Bytes(std::min(claimed, in.remaining()));
  const std::vector<char> copy(first.begin(), first.end());
  const std::string_view document(copy.data(), copy.size());
  const std::string_view diffs = in.rest();

  Check(size, [&](TextArena& out) { AppendJson(document, out); });
  Check(size, [&](TextArena& out) { millrace::rows::JsonPatcher().Append(document, diffs, out); });
  Check(size, [&](TextArena& out) { AppendJsonExpression("j", diffs, out); });
  return 0;
}
