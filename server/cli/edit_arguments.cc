#include "server/cli/edit_arguments.h"

#include "base/text.h"
#include "server/cli/printer.h"
#include "server/config/properties.h"

namespace millrace::cli {

admin::Properties EditArguments::PropertiesOver(admin::Properties base) const {
  if (!file.empty()) {
    base.clear();
    // A definition has no escapes, so a pattern with single backslashes means what was typed.
    for (const auto& [key, property] :
         config::ParseProperties(config::ReadSmallFile(file), file.string()))
      base[key] = property.as_typed.empty() ? property.value : property.as_typed;
  }
  for (const std::string& key : unsets) {
    if (base.erase(key) == 0) Fail(ErrorKind::kInvalid, "--unset {}: that key is not set", key);
  }
  for (const std::string& item : sets) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) Fail(ErrorKind::kInvalid, "--set takes key=value");
    base[std::string(Trim(item.substr(0, equals)))] = item.substr(equals + 1);
  }
  return base;
}

void AddProperties(CLI::App& command, EditArguments& arguments) {
  command.add_option("FILE", arguments.file, "All its keys, as a properties file");
  command.add_option("--set", arguments.sets, "One key")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_option("--unset", arguments.unsets, "Takes one key out")
      ->type_name("KEY")
      ->allow_extra_args(false);
}

void AddEditOptions(CLI::App& command, EditArguments& arguments) {
  command.add_option("--comment", arguments.comment, "It is kept with the revision");
  command.add_option("--base-revision", arguments.base_revision,
                     "Fail if another revision is current");
}

ExitCode PrintChange(const std::string& destination, const admin::Change& change) {
  if (change.keys.empty() && !change.created) {
    Print("Nothing has changed; {} stays at revision {}.", destination, change.revision);
  } else {
    Print("{} is at revision {}, which changes {}.", destination, change.revision,
          Join(change.keys, ", "));
  }
  std::ranges::for_each(change.notes, PrintLine);
  return kSuccess;
}

ExitCode ConfirmRemoval(const std::string& what, bool confirmed,
                        const std::function<admin::Removal(bool)>& remove) {
  const admin::Removal removal = remove(!confirmed);
  if (!removal.losses.empty())
    Print("{} {}:", confirmed ? "Lost with" : "This would be lost with", what);
  for (const std::string& loss : removal.losses) PrintLine("  " + loss);
  std::ranges::for_each(removal.notes, PrintLine);
  if (!confirmed) return AskForConfirmation();
  Print("{} was removed.", Capitalized(what));
  return kSuccess;
}

ExitCode PrintCheck(
    const std::function<size_t(const std::function<void(const admin::Finding&)>&)>& check) {
  // In the order of admin::Finding::Kind.
  constexpr std::array kPrefixes = {"server", "\ndestination ", "      ",
                                    "ok    ", "warn  ",         "FAIL  "};
  const size_t failures = check([&kPrefixes](const admin::Finding& finding) {
    fmt::print("{}{}\n", kPrefixes.at(static_cast<size_t>(finding.kind)), finding.text);
  });
  fmt::print("\n{} failed\n", failures);
  return failures == 0 ? kSuccess : kFailure;
}

}  // namespace millrace::cli
