#include "server/format/flat_encoder.h"

#include <numeric>

namespace millrace::format {

std::shared_ptr<const binlog::PreparedTable> FlatEncoder::Prepare(rows::RowLayout layout) {
  return std::make_shared<FlatTable>(std::move(layout));
}

void FlatEncoder::Open(const binlog::TransactionInfo& transaction,
                       const binlog::Boundary& /*after*/) {
  message_.Open(transaction);
}

void FlatEncoder::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                       rows::RowReader& rows) {
  message_.ReadRows(
      place, static_cast<const FlatTable&>(table), rows, clock_, [] {},
      [this](size_t count) {
        std::vector<uint32_t> all(count);
        std::iota(all.begin(), all.end(), 0);
        Emit(all);
      });
}

void FlatEncoder::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  message_.SetText(place, change, clock_());
  Emit({});
}

void FlatEncoder::Emit(std::span<const uint32_t> rows) {
  size_t size = message_.frame_size();
  for (const uint32_t row : rows) size += message_.SizeOf(row);
  text_.resize(size);
  message_.Write(text_.data(), rows);
  output_(text_);
}

}  // namespace millrace::format
