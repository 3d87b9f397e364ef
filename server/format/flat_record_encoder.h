#pragma once

#include "server/format/flat_message.h"
#include "server/format/record_encoder.h"

namespace millrace::format {

// FlatRecordEncoder is the RecordEncoder for Canal's flat JSON. Each record is one flat message.
class FlatRecordEncoder : public RecordEncoder {
 public:
  using RecordEncoder::RecordEncoder;

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;

 private:
  struct Table : FlatTable {
    using FlatTable::FlatTable;
    Target target;
  };

  void PassOnRows(Source& source, const Target& target);

  FlatMessage message_{setup_.show_gtids};
  std::vector<uint32_t> partitions_;
};

}  // namespace millrace::format
