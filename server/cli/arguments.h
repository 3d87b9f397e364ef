#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/admin/admin_context.h"
#include "server/cli/commands.h"

// This header has the options that several commands share, and the way to declare a command.

namespace millrace::cli {

inline constexpr const char* kPositionHelp =
    "'now', FILE:OFFSET, a GTID set, or a time such as '2025-01-31 18:00:00+08:00'";
inline constexpr const char* kUrlHelp = "mysql://user@host:port[?ssl-mode=MODE&ssl-ca=FILE]";

struct ConfArguments {
  std::filesystem::path folder;
  std::vector<std::string> definitions;  // key=value

  config::Configuration Load() const;
};

struct DestinationArguments {
  ConfArguments conf;
  std::string destination;  // May be empty if there is only one.
  // Only some commands have options for these three.
  std::optional<int16_t> client_id;
  std::string output;
  bool confirmed = false;

  admin::AdminContext Open() const;  // Its notes are printed.
  // The client id that --client-id or --output names, if either is given.
  std::optional<int16_t> Named(const admin::AdminContext& context) const {
    return output.empty() ? client_id : context.IdOfOutput(output);
  }
};

std::string LocalAuthor();  // Who runs this command, for a revision.

struct MysqlArguments {
  std::string url;
  std::filesystem::path password_file;

  // Takes the password from the file, else from the URL, else from MILLRACE_PASSWORD.
  config::MysqlSettings Load() const;
};

CLI::Option* AddConf(CLI::App& command, ConfArguments& arguments);
CLI::Option* AddDestination(CLI::App& command, std::string& destination);
// Adds --client-id and --output, and returns both.
std::array<CLI::Option*, 2> AddConsumer(CLI::App& command, DestinationArguments& arguments);
CLI::Option* AddPatterns(CLI::App& command, const char* name, std::string& patterns);
CLI::Option* AddMapping(CLI::App& command, std::vector<std::string>& rules);
// Adds the options `name` and `name`-password-file.
void AddMysql(CLI::App& command, const std::string& name, MysqlArguments& arguments);

// Adds a subcommand, and returns it with the arguments to bind its options to. `run` gets those
// after parsing, and may throw an Error instead of returning.
template <typename Arguments>
std::pair<CLI::App&, Arguments&> AddCommand(CLI::App& parent, const char* name, const char* help,
                                            ExitCode (*run)(const Arguments&)) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *parent.add_subcommand(name, help);
  command.callback([arguments, run] {
    if (const ExitCode code = run(*arguments); code != kSuccess) throw CLI::RuntimeError(code);
  });
  return {command, *arguments};
}

// The same for a subcommand whose arguments are, or extend, DestinationArguments.
template <typename Arguments>
std::pair<CLI::App&, Arguments&> AddAction(CLI::App& parent, const char* name, const char* help,
                                           ExitCode (*run)(const Arguments&)) {
  auto added = AddCommand(parent, name, help, run);
  AddConf(added.first, added.second.conf);
  AddDestination(added.first, added.second.destination);
  return added;
}

}  // namespace millrace::cli
