#pragma once

#include <algorithm>
#include <numeric>

#include "proto/bad_row.h"
#include "server/format/entry_encoder.h"
#include "server/format/route.h"
#include "server/format/size_limits.h"

namespace millrace::format {

// BufferedRecord is a view of a broker's record, which a consumer's buffer stores as an entry.
struct BufferedRecord {
  std::string_view topic;
  uint32_t partition;
  std::string_view body;
  uint32_t partitions;
  bool is_loaded = false;  // It comes from a snapshot, which a flat message itself cannot say.

  static BufferedRecord Parse(std::string_view entry);
};

// RecordEncoder is the base of each message format for brokers. It routes changes, splits them to
// fit the size limits, and writes them to the buffer as records. A stream's reader thread owns it.
// It throws kRefused for a statement that is too large, or such a row that is not set aside. It
// passes on what the functions of its Setup throw.
class RecordEncoder : public binlog::ChangeSink {
 public:
  struct Setup {
    std::function<Route(const std::string& database, const std::string& table)> route_of;
    SizeLimits limits;
    bool show_gtids;
    SetAside set_aside;  // If it is empty, no row is left out.
  };

  RecordEncoder(Setup setup, EntryOutput& output) : setup_(std::move(setup)), output_(output) {}

  void SetKeyLookup(const KeyLookup& lookup) override { key_lookup_ = lookup; }
  void Reach(const binlog::Boundary& boundary) override { output_.Reach(boundary); }

 protected:
  struct Target {
    Route route;
    SizeLimits::OfTopic limit;
    std::vector<std::optional<ValueHasher>> hashers;  // By column.

    uint32_t PartitionOf(const rows::RowReader& row) const;
  };

  // An event whose rows are passed on, perhaps in several parts.
  struct Source {
    const binlog::EventPlace& place;
    const rows::RowReader& rows;
    size_t passed = 0;  // The rows of earlier parts.
  };

  void OpenOutput(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) {
    file_ = &transaction.after.file;
    output_.Open(after);
  }
  Target TargetOf(const rows::RowLayout& layout) const;
  Target TargetOf(const std::string& database, const std::string& table) const;
  // The partitions for a statement. A TRUNCATE with exact::kReplaces goes to every partition that
  // the table's rows may go to.
  static std::vector<uint32_t> PartitionsOf(const Route& route, const binlog::TextChange& change);
  // Adds a record to the buffer, and returns room for its body of `size` bytes.
  char* Allocate(const Target& target, uint32_t partition, size_t size, size_t rows,
                 bool is_loaded = false);
  static void RequireFit(const Target& target, size_t size, std::string_view what);

  // Groups an event's rows into messages, and calls `emit(partition, rows, size)` for each. Row i
  // goes to `partitions[i]`, and the rows of a partition keep their order.
  template <typename SizeOf, typename Emit>
  void Split(Source& source, const Target& target, std::span<const uint32_t> partitions,
             size_t frame_size, size_t most_rows, const SizeOf& size_of, const Emit& emit) {
    order_.resize(partitions.size());
    std::iota(order_.begin(), order_.end(), 0);
    const auto place = [partitions](uint32_t row) { return std::pair(partitions[row], row); };
    if (!std::ranges::is_sorted(partitions)) std::ranges::sort(order_, {}, place);
    for (size_t first = 0, end = 0; first < order_.size(); first = end) {
      const uint32_t partition = partitions[order_[first]];
      size_t size = frame_size + size_of(order_[end++]);
      if (size > target.limit.most) [[unlikely]] {
        SetRowAside(source, order_[first], target, frame_size, size);
        continue;
      }
      while (end < order_.size() && end - first < most_rows &&
             partitions[order_[end]] == partition &&
             size + size_of(order_[end]) <= target.limit.split_at) {
        size += size_of(order_[end++]);
      }
      emit(partition, std::span<const uint32_t>(order_).subspan(first, end - first), size);
    }
    source.passed += partitions.size();
  }

  const Setup setup_;
  EntryOutput& output_;

 private:
  // Throws unless the row, which is too large, is set aside.
  void SetRowAside(const Source& source, size_t row, const Target& target, size_t frame_size,
                   size_t size) const;

  std::vector<uint32_t> order_;
  const std::string* file_ = nullptr;  // Of the open transaction.
  KeyLookup key_lookup_;
};

}  // namespace millrace::format
