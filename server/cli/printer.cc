#include "server/cli/printer.h"

#include <cctz/time_zone.h>

#include <chrono>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "server/format/flat_encoder.h"
#include "server/format/text_encoder.h"

namespace millrace::cli {
namespace {

constexpr size_t kFlushSize = 64 * 1024;

}  // namespace

void PrintLine(std::string_view line) { fmt::print("{}\n", format::Printable(line)); }

std::string FormatTime(int64_t seconds) {
  return cctz::format("%Y-%m-%d %H:%M:%S%Ez", std::chrono::system_clock::from_time_t(seconds),
                      cctz::local_time_zone());
}

std::string Capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

void PrintTable(const Table& table) {
  if (table.size() == 1) return;
  std::vector<size_t> widths(table[0].size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    PrintLine(Trim(line));
  }
  PrintLine("");
}

ExitCode AskForConfirmation() {
  PrintLine("Nothing was changed. Add --yes to go ahead.");
  return kFailure;
}

void AddPrint(CLI::App& command, PrintArguments& arguments) {
  command.add_flag("--json", arguments.json, "Print Canal's flat messages, one to a line");
  AddPatterns(command, "--filter", arguments.filter);
  command.add_option("--timezone", arguments.time_zone, "For TIMESTAMP values; by default local")
      ->type_name("ZONE");
  command.add_flag("--statements", arguments.statements,
                   "Print statement-format DML as text, rather than stop at it");
}

Printer::Printer(const PrintArguments& arguments) : options_({.tables = arguments.filter}) {
  options_.zone = rows::TimeZone::Named(arguments.time_zone.empty() ? rows::TimeZone::LocalName()
                                                                    : arguments.time_zone);
  options_.statements_as_text = arguments.statements;
  options_.spool_folder = std::filesystem::temp_directory_path();
  const auto output = [this](std::string_view line) {
    pending_.append(line) += '\n';
    if (pending_.size() >= kFlushSize) Flush();
  };
  if (arguments.json) {
    sink_ = std::make_unique<format::FlatEncoder>(output, format::NowInMilliseconds);
  } else {
    sink_ = std::make_unique<format::TextEncoder>(output, options_.zone);
  }
}

void Printer::Flush() {
  if (std::fwrite(pending_.data(), 1, pending_.size(), stdout) != pending_.size() ||
      std::fflush(stdout) != 0) {
    const int cause = errno;
    Fail(cause == EPIPE ? ErrorKind::kCancelled : ErrorKind::kRefused,
         "cannot write the output: {}", std::generic_category().message(cause));
  }
  pending_.clear();
}

}  // namespace millrace::cli
