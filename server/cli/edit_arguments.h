#pragma once

#include "server/admin/check.h"
#include "server/admin/destinations.h"
#include "server/admin/removal.h"
#include "server/cli/arguments.h"

// This header has what the commands `destination` and `output` share.
namespace millrace::cli {

struct EditArguments : DestinationArguments {
  std::filesystem::path file;
  std::vector<std::string> sets;  // key=value
  std::vector<std::string> unsets;
  std::string comment;
  std::optional<uint32_t> base_revision;
  std::string id;  // Of a row or a statement.
  uint32_t revision = 0;
  bool json = false;

  bool has_properties() const { return !file.empty() || !sets.empty() || !unsets.empty(); }
  // The file's properties, or else `base`, with --set and --unset applied.
  admin::Properties PropertiesOver(admin::Properties base) const;
  admin::EditOptions Options() const { return {LocalAuthor(), comment, base_revision}; }
};

void AddProperties(CLI::App& command, EditArguments& arguments);  // The file, --set and --unset.
void AddEditOptions(CLI::App& command, EditArguments& arguments);

ExitCode PrintChange(const std::string& destination, const admin::Change& change);
// Shows what `remove(true)` would lose, and calls `remove(false)` if that is confirmed.
ExitCode ConfirmRemoval(const std::string& what, bool confirmed,
                        const std::function<admin::Removal(bool is_dry_run)>& remove);
// `check` takes the function that prints each finding, and returns how many have failed.
ExitCode PrintCheck(
    const std::function<size_t(const std::function<void(const admin::Finding&)>&)>& check);

}  // namespace millrace::cli
