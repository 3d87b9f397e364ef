#pragma once

#include "server/encode/flat_message.h"
#include "server/mq/record_sink.h"

namespace millrace::mq {

// Each record is a flat message.
class FlatSink : public RecordSink {
 public:
  using RecordSink::RecordSink;

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Begin(const binlog::EventPlace& /*place*/, uint32_t /*thread_id*/) override {}
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void End(const binlog::EventPlace& /*place*/, uint64_t /*xid*/) override {}

 private:
  struct Table : encode::FlatTable {
    using FlatTable::FlatTable;
    Target target;
  };

  void PassOnRows(const binlog::EventPlace& place, const Target& target);

  encode::FlatMessage message_{setup_.show_gtids};
  std::vector<uint32_t> partitions_;
};

}  // namespace millrace::mq
