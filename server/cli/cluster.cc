#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "coordinator/record_json.h"
#include "server/admin/cluster.h"
#include "server/admin/listing.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/cli/status_table.h"

namespace millrace::cli {
namespace {

using Json = nlohmann::json;

struct ClusterArguments {
  ConfArguments conf;
  std::string zookeeper;  // In place of `conf`.
  std::string destination;
  std::string successor;
  bool json = false;
};

void AddEnsemble(CLI::App& command, ClusterArguments& arguments) {
  CLI::Option* conf = AddConf(command, arguments.conf)->required(false);
  command.add_option("--zk", arguments.zookeeper, "As canal.zkServers, in place of --conf")
      ->type_name("HOSTS")
      ->excludes(conf);
}

coordinator::Ensemble EnsembleOf(const ClusterArguments& arguments) {
  if (!arguments.zookeeper.empty()) return coordinator::Ensemble::Parse(arguments.zookeeper);
  if (arguments.conf.folder.empty()) Fail(ErrorKind::kInvalid, "--conf or --zk is required");
  const std::optional<config::ClusterSettings> cluster =
      arguments.conf.Load().server().settings.cluster;
  if (!cluster) {
    Fail(ErrorKind::kInvalid, "canal.zkServers is not set, so this is a single node");
  }
  return cluster->ensemble;
}

Json ReadStatus(const ClusterArguments& arguments) {
  if (!arguments.conf.folder.empty()) {
    if (admin::Stores stores(arguments.conf.Load()); !stores.clustered()) {
      return {{"nodes", Json::array()},
              {"destinations",
               arguments.destination.empty()
                   ? admin::ListDestinations(stores)
                   : Json::array({admin::StatusOfDestination(stores, arguments.destination)})}};
    }
  }
  return admin::ReadStatus(*admin::ConnectTo(EnsembleOf(arguments)), arguments.destination);
}

ExitCode ShowStatus(const ClusterArguments& arguments) {
  const Json overview = ReadStatus(arguments);
  if (arguments.json) {
    fmt::print("{}\n", coordinator::JsonText(overview));
  } else {
    PrintOverview(overview);
  }
  const Json& destinations = overview.at("destinations");
  return std::any_of(destinations.begin(), destinations.end(), admin::HasBlocked) ? kFailure
                                                                                  : kSuccess;
}

ExitCode SwitchOver(const ClusterArguments& arguments) {
  const auto zk = admin::ConnectTo(EnsembleOf(arguments));
  const admin::Switchover result =
      admin::SwitchOver(*zk, arguments.destination, arguments.successor);
  if (result.leader == result.old_leader) {
    Print("{} already leads {}.", result.leader, arguments.destination);
  } else {
    Print("{} has passed from {} to {} in term {}{}", arguments.destination, result.old_leader,
          result.leader, result.term,
          result.problem.empty() ? "." : ", and is " + result.state + ": " + result.problem);
  }
  return result.succeeded ? kSuccess : kFailure;
}

}  // namespace

void AddStatus(CLI::App& app) {
  auto [status, arguments] =
      AddCommand(app, "status", "Show nodes, leaders and consumers; exit with 1 if any is blocked",
                 ShowStatus);
  status.add_option("destination", arguments.destination, "Only this one");
  status.add_flag("--json", arguments.json, "Print it as JSON");
  AddEnsemble(status, arguments);
  status.footer("Example:\n  millrace status --zk zk1:2181,zk2:2181 --json");
}

void AddSwitchover(CLI::App& app) {
  auto [switchover, arguments] =
      AddCommand(app, "switchover", "Hand a destination to another node", SwitchOver);
  switchover.add_option("destination", arguments.destination)->required();
  switchover.add_option("--to", arguments.successor, "A standby, as `status` names it")
      ->type_name("NODE");
  AddEnsemble(switchover, arguments);
  switchover.footer("Example:\n  millrace switchover example --conf conf --to 10.0.0.2:11111");
}

}  // namespace millrace::cli
