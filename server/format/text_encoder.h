#pragma once

#include <functional>
#include <string>

#include "server/binlog/change_sink.h"

namespace millrace::format {

// Printable returns `text` with its control characters escaped.
std::string Printable(std::string_view text);

// TextEncoder prints changes for people: a heading for each transaction, then a line for each row.
// It escapes control characters, so that no value can drive a terminal or forge a line. One thread
// owns and calls it. It passes on what the RowReader or the output throws.
class TextEncoder : public binlog::ChangeSink {
 public:
  using Output = std::function<void(std::string_view line)>;

  TextEncoder(Output output, rows::TimeZone zone)
      : output_(std::move(output)), zone_(std::move(zone)) {}

  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void Reach(const binlog::Boundary& /*boundary*/) override {}

 private:
  Output output_;
  rows::TimeZone zone_;
  std::string line_;
};

}  // namespace millrace::format
