#include "server/rows/named_key.h"

#include <algorithm>
#include <map>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/text.h"
#include "proto/exact.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/selected.h"
#include "tsdb/fold_case.h"

namespace millrace::rows {
namespace {

// The keys of all rows that are set aside share a ZooKeeper node.
constexpr size_t kMostNamedKeyBytes = 1024;
constexpr size_t kMostShownBytes = 64;

// An ENUM's type can be long. Its numbers mean something else once its labels have moved.
std::string DigestOfType(std::string_view mysql_type) {
  constexpr size_t kDigestBytes = 4;
  return Sha256(mysql_type.substr(0, mysql_type.rfind(exact::kCharsetMark)))
      .substr(0, kDigestBytes);
}

std::optional<std::string> SelectedValue(const KeyPart& part, const tsdb::Column& column) {
  const Encoding encoding = SelectedFormat(column).encoding;
  if (encoding == Encoding::kFloat) {  // Its text is the shortest that is exact for 32 bits.
    const std::optional<float> number = ParseNumber<float>(part.value);
    return number ? std::optional(fmt::format("{}", double{*number})) : std::nullopt;
  }
  if (encoding != Encoding::kString) return part.value;
  const CharsetDecoder& charset =
      CharsetDecoder::Named(column.charset.empty() ? "binary" : column.charset);
  if (charset.name() == part.charset) return part.value;
  if (part.charset != "utf8mb4" || charset.name() == "binary") return std::nullopt;
  return charset.name() == "utf8mb3" ? part.value : charset.Restore(part.value);
}

}  // namespace

std::optional<std::string> NamedKey(std::span<const KeyPart> parts) {
  std::string key(1, ByteReader::kNull);
  for (const KeyPart& part : parts) {
    AppendNullable(key, tsdb::FoldCase(part.name));
    AppendNullable(key, DigestOfType(part.mysql_type));
    AppendNullable(key, part.charset);
    AppendNullable(key, part.value);
  }
  if (parts.empty() || key.size() > kMostNamedKeyBytes) return std::nullopt;
  return key;
}

bool IsNamedKey(std::string_view key) { return key.starts_with(ByteReader::kNull); }

std::optional<std::string> SelectedKey(std::string_view named_key,
                                       std::span<const tsdb::Column* const> columns) {
  std::map<std::string_view, KeyPart> parts;
  for (ByteReader in(named_key.substr(1)); !in.empty();) {
    KeyPart part{in.PackedBytes(), in.PackedBytes(), in.PackedBytes(),
                 std::string(in.PackedBytes())};
    parts.emplace(part.name, part);
  }
  if (parts.size() != columns.size()) return std::nullopt;
  std::string packed;
  for (const tsdb::Column* column : columns) {
    const auto found = parts.find(tsdb::FoldCase(column->name));
    if (found == parts.end() || found->second.mysql_type != DigestOfType(column->type_text))
      return std::nullopt;
    const std::optional<std::string> value = SelectedValue(found->second, *column);
    if (!value) return std::nullopt;
    AppendNullable(packed, *value);
  }
  return packed;
}

void ShowKeyPart(std::string& shown, std::string_view name, std::string_view text, bool is_binary) {
  size_t size = std::min(text.size(), kMostShownBytes);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;
  std::string value = ToUtf8(text.substr(0, size), "utf8mb4");
  if (is_binary) value = "0x" + ToHex(CharsetDecoder::Named("binary").Restore(value).value_or(""));
  std::ranges::replace_if(value, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  shown += fmt::format("{}{}={}{}", shown.empty() ? "" : ", ", name, value,
                       size < text.size() ? "..." : "");
}

}  // namespace millrace::rows
