#include "server/cli/arguments.h"

#include <pwd.h>
#include <unistd.h>
#include "server/cli/printer.h"
#include "server/config/reloading.h"

namespace millrace::cli {

config::Configuration ConfArguments::Load() const {
  config::Variables overrides;
  for (const std::string& definition : definitions) {
    const size_t equals = definition.find('=');
    if (equals == std::string::npos) Fail(ErrorKind::kInvalid, "-D takes key=value");
    overrides[definition.substr(0, equals)] = definition.substr(equals + 1);
  }
  return {folder, std::move(overrides), config::ProcessEnvironment()};
}

admin::AdminContext DestinationArguments::Open() const {
  return {conf.Load(), destination, PrintLine};
}

config::MysqlSettings MysqlArguments::Load() const {
  config::MysqlSettings server = config::ParseSourceUrl(url);
  if (!password_file.empty() || server.password.empty()) {
    server.password = config::PasswordFrom(password_file, "MILLRACE_PASSWORD");
  }
  return server;
}

CLI::Option* AddConf(CLI::App& command, ConfArguments& arguments) {
  CLI::Option* folder = command.add_option("--conf", arguments.folder, "A Canal conf folder")
                            ->required()
                            ->check(CLI::ExistingDirectory);
  command.add_option("-D", arguments.definitions, "Overrides a key of the files")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  return folder;
}

CLI::Option* AddDestination(CLI::App& command, std::string& destination) {
  return command.add_option("--destination", destination, "Needed if there are several");
}

std::array<CLI::Option*, 2> AddConsumer(CLI::App& command, DestinationArguments& arguments) {
  CLI::Option* id =
      command.add_option("--client-id", arguments.client_id, "Needed if there are several");
  return {id,
          command.add_option("--output", arguments.output, "An output, in place of --client-id")
              ->type_name("NAME")
              ->excludes(id)};
}

std::string LocalAuthor() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  const passwd* user = ::getpwuid(::getuid());
  return fmt::format("{} on {}, by command",
                     user != nullptr ? user->pw_name : std::to_string(::getuid()), host.data());
}

CLI::Option* AddPatterns(CLI::App& command, const char* name, std::string& patterns) {
  return command.add_option(name, patterns, "Patterns for schema.table, between commas")
      ->type_name("REGEX");
}

CLI::Option* AddMapping(CLI::App& command, std::vector<std::string>& rules) {
  const char* help = "db=db2, db.table=db2.table2 or db.table.column=[column2]";
  return command.add_option("--map", rules, help)->type_name("RULE");
}

void AddMysql(CLI::App& command, const std::string& name, MysqlArguments& arguments) {
  command.add_option(name, arguments.url, kUrlHelp)->required();
  const char* help = "Else it is taken from the URL or MILLRACE_PASSWORD";
  command.add_option(name + "-password-file", arguments.password_file, help)->type_name("FILE");
}

}  // namespace millrace::cli
