#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "server/format/flat_message.h"

namespace millrace::format {

// FlatEncoder prints each change as one of Canal's flat JSON messages, for the command line;
// FlatRecordEncoder serves brokers. Transaction markers give no message. One thread owns and calls
// it. It passes on what the RowReader or the output throws.
class FlatEncoder : public binlog::ChangeSink {
 public:
  using Output = std::function<void(std::string_view message)>;
  using Clock = std::function<int64_t()>;  // Milliseconds since the epoch.

  // A message's `id` counts the transactions.
  FlatEncoder(Output output, Clock clock) : output_(std::move(output)), clock_(std::move(clock)) {}

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void Reach(const binlog::Boundary& /*boundary*/) override {}

 private:
  void Emit(std::span<const uint32_t> rows);

  Output output_;
  Clock clock_;
  FlatMessage message_{true};
  std::string text_;
};

}  // namespace millrace::format
