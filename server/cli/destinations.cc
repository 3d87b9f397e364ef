#include "coordinator/record_json.h"
#include "server/admin/listing.h"
#include "server/admin/outputs.h"
#include "server/cli/edit_arguments.h"
#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

ExitCode ListDestinations(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  const nlohmann::json list = admin::ListDestinations(stores);
  if (arguments.json) {
    fmt::print("{}\n", coordinator::JsonText({{"destinations", list}}));
    return kSuccess;
  }
  Table table = {{"DESTINATION", "OWNER", "REVISION", "STATE"}};
  for (const nlohmann::json& each : list)
    table.push_back({each.at("name"), each.at("owner"), each.at("revision").dump(),
                     each.at("paused") == true ? "paused" : each.at("state").get<std::string>()});
  if (list.empty()) PrintLine("There is no destination.");
  PrintTable(table);
  return kSuccess;
}

// What it prints can be saved, edited, and given to `change`.
ExitCode ShowDestination(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  const nlohmann::json status = admin::StatusOfDestination(stores, arguments.destination);
  Print("# {} belongs to {}", arguments.destination,
        status.at("owner") == "api" ? "the admin API, at revision " + status.at("revision").dump()
                                    : "files");
  for (const auto& [key, value] : admin::PropertiesOfDestination(stores, arguments.destination)) {
    std::string escaped;
    for (const char c : value)
      escaped += c == '\\' ? "\\\\" : c == '\n' ? "\\n" : c == '\t' ? "\\t" : std::string{c};
    fmt::print("{} = {}\n", key, escaped);
  }
  return kSuccess;
}

ExitCode CheckDestination(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  const std::string& name = arguments.destination;
  const auto managed = stores.FindManaged(name);
  const admin::Properties current = managed ? managed->current().properties : admin::Properties();
  const auto loaded =
      arguments.has_properties()
          ? admin::ValidateDestination(stores, name, arguments.PropertiesOver(current))
          : stores.Load(name);
  return PrintCheck(
      [&](const auto& on_finding) { return admin::Check(stores, loaded, on_finding); });
}

ExitCode CreateDestination(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  const admin::EditOptions options{LocalAuthor(), arguments.comment, 0};
  return PrintChange(
      arguments.destination,
      admin::PutDestination(stores, arguments.destination, arguments.PropertiesOver({}), options));
}

ExitCode ChangeDestination(const EditArguments& arguments) {
  if (!arguments.has_properties()) Fail(ErrorKind::kInvalid, "give a file, --set or --unset");
  admin::Stores stores(arguments.conf.Load());
  const auto change = [&arguments](admin::Properties& all) { all = arguments.PropertiesOver(all); };
  return PrintChange(arguments.destination, admin::EditDestination(stores, arguments.destination,
                                                                   change, arguments.Options()));
}

template <bool kPauses>
ExitCode PauseDestination(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  admin::SetPaused(stores, arguments.destination, std::nullopt, kPauses);
  Print("{} {}.", arguments.destination, kPauses ? "is paused" : "goes on");
  return kSuccess;
}

ExitCode RemoveDestination(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  return ConfirmRemoval(
      "the destination " + arguments.destination, arguments.confirmed, [&](bool is_dry_run) {
        return admin::RemoveDestination(stores, arguments.destination, is_dry_run);
      });
}

ExitCode ListRevisions(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  const std::vector<coordinator::Revision> revisions =
      admin::RequireManaged(stores, arguments.destination).revisions;
  for (size_t index = 0; index < revisions.size(); ++index) {
    const coordinator::Revision& revision = revisions[index];
    Print("revision {}, {}, {}{}", revision.number, FormatTime(revision.time), revision.author,
          revision.comment.empty() ? "" : ": " + revision.comment);
    for (const admin::KeyChange& change : admin::ChangesOf(revisions, index)) {
      if (change.before) Print("  - {} = {}", change.key, *change.before);
      if (change.after) Print("  + {} = {}", change.key, *change.after);
    }
  }
  return kSuccess;
}

ExitCode RestoreRevision(const EditArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  return PrintChange(arguments.destination,
                     admin::RestoreRevision(stores, arguments.destination, arguments.revision,
                                            arguments.Options()));
}

}  // namespace

void AddDestinations(CLI::App& app) {
  CLI::App& group =
      *app.add_subcommand("destination", "List, define, pause and remove destinations");
  group.require_subcommand(1);
  const auto add = [&group](const char* name, const char* help,
                            ExitCode (*run)(const EditArguments&)) {
    auto added = AddCommand(group, name, help, run);
    AddConf(added.first, added.second.conf);
    added.first.add_option("NAME", added.second.destination, "The destination")->required();
    return added;
  };
  auto [list, listing] =
      AddCommand(group, "list", "List those of the files and of the admin API", ListDestinations);
  AddConf(list, listing.conf);
  list.add_flag("--json", listing.json, "Print it as JSON");
  add("show", "Print its keys, as a properties file", ShowDestination);
  auto [check, checking] =
      add("check", "Try it, or a change to it, and save nothing", CheckDestination);
  AddProperties(check, checking);
  auto [create, creating] =
      add("create", "Define one that belongs to the admin API", CreateDestination);
  AddProperties(create, creating);
  create.add_option("--comment", creating.comment, "It is kept with the revision");
  auto [change, changing] = add("change", "Make a new revision", ChangeDestination);
  AddProperties(change, changing);
  AddEditOptions(change, changing);
  add("pause", "Stop delivering to all its consumers", PauseDestination<true>);
  add("resume", "Go on after a pause", PauseDestination<false>);
  auto [remove, removing] =
      add("remove", "Delete it with its cursors and its schema history", RemoveDestination);
  remove.add_flag("--yes", removing.confirmed, "Without it, only say what would be lost");
  add("revisions", "Print who has changed what", ListRevisions);
  auto [restore, restoring] = add("restore", "Go back to a revision", RestoreRevision);
  restore.add_option("REVISION", restoring.revision)->required();
  AddEditOptions(restore, restoring);
  group.footer(
      "Examples:\n  millrace destination create shop shop.properties --conf conf\n"
      "  millrace destination change shop --conf conf --set "
      "'canal.instance.filter.regex=shop\\..*'");
}

}  // namespace millrace::cli
