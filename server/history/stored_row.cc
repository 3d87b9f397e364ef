#include "server/history/stored_row.h"

#include <ctime>

#include "base/byte_reader.h"
#include "base/text.h"

namespace millrace::history {

coordinator::StoredRow ToStoredRow(const BadRow& row, KeyCipher& cipher) {
  constexpr size_t kIdBytes = 6;
  constexpr size_t kMostTextBytes = 600;
  std::vector<std::string> marks;
  const auto mark = [&](const std::string& identity) {
    std::string text;
    for (const std::string* part : {&row.table.first, &row.table.second, &identity})
      AppendNullable(text, *part);
    marks.push_back(ToHex(cipher.DigestOf(text).substr(0, kIdBytes)));
  };
  std::string keys;
  AppendNullable(keys, std::string_view(row.key).substr(0, kMostTextBytes));
  for (const std::string& key : row.packed_keys) {
    mark(key);
    AppendNullable(keys, key);
  }
  if (marks.empty()) mark(row.position + row.key);
  return {.marks = std::move(marks),
          .has_keys = !row.packed_keys.empty(),
          .table = row.table,
          .encrypted = cipher.EncryptKey(keys),
          .position = row.position,
          .reason = row.reason.substr(0, kMostTextBytes),
          .time = std::time(nullptr)};
}

BadRow FromStoredRow(const coordinator::StoredRow& stored, KeyCipher& cipher) {
  BadRow row{.table = stored.table, .position = stored.position, .reason = stored.reason};
  const std::string keys = cipher.DecryptKey(stored.encrypted);
  ByteReader in(keys);
  if (!in.empty()) row.key = in.PackedBytes();
  while (!in.empty()) row.packed_keys.emplace_back(in.PackedBytes());
  return row;
}

}  // namespace millrace::history
