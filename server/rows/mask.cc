#include "server/rows/mask.h"

#include "base/crypto.h"
#include "base/text.h"

namespace millrace::rows {

std::string Mask::Apply(std::string_view text) const {
  if (kind == Kind::kHash) return ToHex(HmacSha256(secret, text));
  size_t end = 0;
  for (size_t characters = 0; end < text.size(); ++end) {
    if ((text[end] & 0xc0) != 0x80 && characters++ == prefix) break;
  }
  return std::string(text.substr(0, end));
}

}  // namespace millrace::rows
