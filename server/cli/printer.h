#pragma once

#include <memory>
#include <string>

#include "server/binlog/change_sink.h"
#include "server/binlog/decode_options.h"
#include "server/cli/commands.h"

namespace millrace::cli {

// Prints changes on standard output, in whole lines.
class Printer {
 public:
  // Throws kInvalid for a bad filter or time zone.
  explicit Printer(const PrintArguments& arguments);
  Printer(const Printer&) = delete;
  Printer& operator=(const Printer&) = delete;

  const binlog::DecodeOptions& options() const { return options_; }
  binlog::ChangeSink& sink() { return *sink_; }
  // Throws kCancelled if nobody reads any more, and kRefused if the output cannot be written.
  void Flush();

 private:
  void AddLine(std::string_view line);

  binlog::DecodeOptions options_;
  std::unique_ptr<binlog::ChangeSink> sink_;
  std::string pending_;
};

}  // namespace millrace::cli
