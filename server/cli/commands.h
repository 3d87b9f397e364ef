#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "server/config/configuration.h"

namespace millrace::cli {

enum ExitCode : int {
  kSuccess = 0,
  kFailure = 1,      // A check or the stream failed.
  kUsage = 2,        // Bad arguments or configuration.
  kUnavailable = 3,  // The port, the data folder or the source cannot be had.
};

struct ConfArguments {
  std::filesystem::path folder;
  std::vector<std::string> definitions;  // key=value

  config::Configuration Load() const;
};

// How `tail` and `decode` print.
struct PrintArguments {
  bool json = false;
  bool statements = false;
  std::string filter;
  std::string time_zone;
};

struct TailArguments {
  std::string url;
  std::filesystem::path password_file;
  PrintArguments print;
};

struct DecodeArguments {
  std::vector<std::filesystem::path> files;
  std::filesystem::path schema_file;
  PrintArguments print;
};

// Each may throw an Error instead of returning.
ExitCode Serve(const ConfArguments& arguments);
ExitCode Check(const ConfArguments& arguments);
ExitCode Tail(const TailArguments& arguments);
ExitCode Decode(const DecodeArguments& arguments);

}  // namespace millrace::cli
