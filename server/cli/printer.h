#pragma once

#include <memory>
#include <string>

#include <vector>
#include "server/binlog/change_sink.h"
#include "server/binlog/decode_options.h"
#include "server/cli/arguments.h"

namespace millrace::cli {

// Prints a line with its control characters escaped, since anyone may have chosen a name or DDL.
void PrintLine(std::string_view line);
template <typename... Args>
void Print(fmt::format_string<Args...> format, Args&&... args) {
  PrintLine(fmt::format(format, std::forward<Args>(args)...));
}
std::string FormatTime(int64_t seconds);
std::string Capitalized(std::string text);

using Table = std::vector<std::vector<std::string>>;  // The first row is the heading.
void PrintTable(const Table& table);                  // It prints nothing for a heading alone.
// Ends a dry run: says that nothing was changed, and returns kFailure.
ExitCode AskForConfirmation();

// PrintArguments say how `tail` and `decode` print.
struct PrintArguments {
  bool json = false;
  bool statements = false;
  std::string filter;
  std::string time_zone;
};

void AddPrint(CLI::App& command, PrintArguments& arguments);

// Printer prints changes on standard output, in whole lines. The command owns it, and uses it from
// one thread. Its sink throws as Flush does.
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
  binlog::DecodeOptions options_;
  std::unique_ptr<binlog::ChangeSink> sink_;
  std::string pending_;
};

}  // namespace millrace::cli
