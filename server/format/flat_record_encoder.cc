#include "server/format/flat_record_encoder.h"

namespace millrace::format {

std::shared_ptr<const binlog::PreparedTable> FlatRecordEncoder::Prepare(rows::RowLayout layout) {
  auto table = std::make_shared<Table>(std::move(layout));
  table->target = TargetOf(table->layout);
  return table;
}

void FlatRecordEncoder::Open(const binlog::TransactionInfo& transaction,
                             const binlog::Boundary& after) {
  OpenOutput(transaction, after);
  message_.Open(transaction);
}

void FlatRecordEncoder::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                             rows::RowReader& rows) {
  const auto& prepared = static_cast<const Table&>(table);
  const Target& target = prepared.target;
  partitions_.clear();
  Source source{place, rows};
  message_.ReadRows(
      place, prepared, rows, NowInMilliseconds,
      [&] { partitions_.push_back(target.PartitionOf(rows)); },
      [&](size_t /*count*/) { PassOnRows(source, target); });
}

void FlatRecordEncoder::PassOnRows(Source& source, const Target& target) {
  Split(
      source, target, partitions_, message_.frame_size(), SIZE_MAX,
      [this](uint32_t row) { return message_.SizeOf(row); },
      [&](uint32_t partition, std::span<const uint32_t> some, size_t size) {
        message_.Write(Allocate(target, partition, size, some.size(),
                                source.place.provenance == binlog::Provenance::kLoaded),
                       some);
      });
  partitions_.clear();
}

void FlatRecordEncoder::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  const Target target = TargetOf(change.database, change.table.value_or(""));
  message_.SetText(place, change, NowInMilliseconds());
  RequireFit(target, message_.frame_size(), "a statement");
  const bool is_loaded = place.provenance == binlog::Provenance::kLoaded;
  for (const uint32_t partition : PartitionsOf(target.route, change))
    message_.Write(Allocate(target, partition, message_.frame_size(), 0, is_loaded), {});
}

}  // namespace millrace::format
