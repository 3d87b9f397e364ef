#include "server/format/route.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "server/filter/regex.h"

namespace millrace::format {

bool Route::Hashes(std::string_view column, bool is_key) const {
  return columns.empty() ? is_key : std::ranges::count(columns, filter::FoldCase(column)) > 0;
}

int32_t JavaHash(std::string_view text) {
  uint32_t hash = 0;
  for (size_t at = 0; at < text.size();) {
    uint32_t point = static_cast<uint8_t>(text[at++]);
    if (point >= 0x80) {
      int bytes = std::countl_one(static_cast<uint8_t>(point));
      for (point &= 0x7fU >> bytes; --bytes > 0 && at < text.size();)
        point = point << 6 | (text[at++] & 0x3f);
      if (point > 0xffff) {
        hash = 31 * hash + 0xd800 + ((point - 0x10000) >> 10);
        point = 0xdc00 + (point & 0x3ff);
      }
    }
    hash = 31 * hash + point;
  }
  return static_cast<int32_t>(hash);
}

ValueHasher::ValueHasher(std::string_view mysql_type) {
  const std::string type = ToLower(mysql_type.substr(0, mysql_type.find_first_of("( ")));
  if (type == "decimal" || type == "numeric" || type == "dec" || type == "fixed")
    kind_ = Kind::kDecimal;
  if (type == "binary") kind_ = Kind::kPadded;
}

int32_t ValueHasher::operator()(std::string_view text) const {
  if (kind_ == Kind::kPadded) text = text.substr(0, text.find_last_not_of('\0') + 1);
  if (const size_t point = kind_ == Kind::kDecimal ? text.find('.') : std::string_view::npos;
      point != std::string_view::npos) {
    // Canal drops the decimals after the last group of nine if they are all zeros, but keeps one.
    constexpr size_t kGroup = 9;
    const size_t whole_groups = text.size() - (text.size() - point - 1) % kGroup;
    if (text.find_first_not_of('0', whole_groups) == std::string_view::npos)
      text = text.substr(0, std::max(whole_groups, point + 2));
  }
  return JavaHash(text);
}

}  // namespace millrace::format
