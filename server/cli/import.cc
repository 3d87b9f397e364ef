#include <map>

#include "base/text.h"
#include "server/admin/canal_admin_import.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/config/reloading.h"

namespace millrace::cli {
namespace {

using ImportOutcome = admin::ImportedInstance::Outcome;

struct ImportArguments {
  ConfArguments conf;
  admin::ImportRequest request{.login = {.user = "admin"}};
  std::filesystem::path password_file;
};

void PrintOmitted(const admin::OmittedKeys& omitted) {
  for (const auto& [reason, keys] : omitted.by_reason)
    Print("  Left out, since {}: {}", reason, Join({keys.begin(), keys.end()}, ", "));
  if (omitted.for_server_file.empty()) return;
  PrintLine("  These belong in canal.properties:");
  for (const std::string& line : omitted.for_server_file) Print("    {}", line);
}

void PrintImported(const admin::ImportedInstance& instance, bool is_dry_run) {
  if (instance.outcome == ImportOutcome::kExists) {
    Print("{}: exists already, and stays as it is", instance.name);
    return;
  }
  if (instance.outcome == ImportOutcome::kFailed) {
    Print("{}: cannot be imported: {}", instance.name, instance.problem);
  } else {
    Print("{}: {}{}", instance.name, is_dry_run ? "would be created" : "created",
          instance.is_paused ? ", paused" : "");
    for (const auto& [key, value] : instance.translated.properties) Print("  {} = {}", key, value);
  }
  for (const std::string& note : instance.translated.notes) Print("  Note: {}", note);
  PrintOmitted(instance.translated.omitted);
}

ExitCode ImportCanalAdmin(const ImportArguments& arguments) {
  admin::ImportRequest request = arguments.request;
  request.login.password = config::PasswordFrom(arguments.password_file, "MILLRACE_PASSWORD").Get();
  if (request.login.password.empty())
    Fail(ErrorKind::kInvalid,
         "give canal-admin's password in --password-file or MILLRACE_PASSWORD");
  request.conf_folder = arguments.conf.folder;
  request.load_with_secrets = [&arguments](const std::filesystem::path& folder) {
    ConfArguments conf = arguments.conf;
    conf.definitions.push_back("millrace.secrets.dir=" + folder.string());
    return conf.Load();
  };
  request.author = LocalAuthor();
  admin::Stores stores(arguments.conf.Load());

  std::map<ImportOutcome, size_t> counts;
  bool has_secrets = false;
  const admin::OmittedKeys omitted =
      admin::ImportFromCanalAdmin(stores, request, [&](const admin::ImportedInstance& instance) {
        PrintImported(instance, request.is_dry_run);
        ++counts[instance.outcome];
        has_secrets |=
            instance.outcome == ImportOutcome::kCreated && !instance.translated.secrets.empty();
      });
  if (!omitted.by_reason.empty() || !omitted.for_server_file.empty()) {
    PrintLine("The server's text:");
    PrintOmitted(omitted);
  }
  Print("{} {}, {} already there, {} failed.", counts[ImportOutcome::kCreated],
        request.is_dry_run ? "to create" : "created", counts[ImportOutcome::kExists],
        counts[ImportOutcome::kFailed]);
  const config::ServerSettings& server = stores.configuration().server().settings;
  if (request.is_dry_run) {
    PrintLine("This was a dry run, and nothing has changed.");
  } else if (has_secrets && server.cluster) {
    Print("Copy the new files of {} to every other node.", server.secrets_folder.string());
  }
  return counts[ImportOutcome::kFailed] == 0 ? kSuccess : kFailure;
}

}  // namespace

void AddImport(CLI::App& app) {
  CLI::App& group =
      *app.add_subcommand("import", "Make destinations from another system's configurations");
  group.require_subcommand(1);
  auto [command, arguments] =
      AddCommand(group, "canal-admin", "Turn the instances of canal-admin into destinations",
                 ImportCanalAdmin);
  admin::ImportRequest& request = arguments.request;
  command.add_option("url", request.login.url, "Of canal-admin's web page")->required();
  AddConf(command, arguments.conf);
  command.add_option("--user", request.login.user, "The login of that page")->capture_default_str();
  command
      .add_option("--password-file", arguments.password_file,
                  "Else it is taken from MILLRACE_PASSWORD")
      ->type_name("FILE");
  command.add_option("--ca", request.login.ca_file, "PEM certificates to trust for https")
      ->check(CLI::ExistingFile);
  command.add_option("--from", request.group, "The cluster or server; needed if there are several");
  command.add_option("--instance", request.instances, "Only this one; may be repeated")
      ->allow_extra_args(false);
  command
      .add_option("--local", request.local_file,
                  "Canal's canal_local.properties, with the variables that the texts refer to")
      ->check(CLI::ExistingFile);
  command.add_flag("--paused", request.pauses_all, "Also pause those that canal-admin has started");
  command.add_flag("--dry-run", request.is_dry_run, "Only say what would be created");
  group.footer(
      "Example:\n  millrace import canal-admin http://admin:8089 --conf conf --password-file pw "
      "--dry-run");
}

}  // namespace millrace::cli
