#pragma once

#include <functional>

#include "base/byte_reader.h"
#include "server/binlog/spool.h"

namespace millrace::snapshot {

// Any number of rows, in bounded memory. A failure of the disk throws kUnavailable.
class RowSpool {
 public:
  // `folder` must outlive it.
  explicit RowSpool(const std::filesystem::path& folder) : spool_(folder) {}

  uint64_t count() const { return count_; }

  void Append(std::string_view row) {
    std::string size;
    AppendLittleEndian(size, row.size(), kSizeBytes);
    spool_.Append(size);
    spool_.Append(row);
    ++count_;
  }

  void ForEach(const std::function<void(std::string_view row)>& visit) {
    for (uint64_t at = 0; at < spool_.size();) {
      const uint64_t size = ByteReader(spool_.Read(at, kSizeBytes)).U64();
      visit(spool_.Read(at + kSizeBytes, size));
      at += kSizeBytes + size;
    }
  }

 private:
  static constexpr size_t kSizeBytes = 8;

  binlog::Spool spool_;
  uint64_t count_ = 0;
};

}  // namespace millrace::snapshot
