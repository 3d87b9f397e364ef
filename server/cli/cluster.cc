#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "coordinator/record_json.h"
#include "server/admin/cluster.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

using Json = nlohmann::json;
using Table = std::vector<std::vector<std::string>>;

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
    Fail(ErrorKind::kInvalid,
         "canal.zkServers is not set, so this is a single node; see `millrace cursor show`");
  }
  return cluster->ensemble;
}

// The first row is the heading.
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

std::string Cell(const Json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  return value.is_null() || text.empty() ? "-" : text;
}

void PrintOverview(const Json& overview) {
  Table nodes = {{"NODE", "LEADS"}};
  for (const Json& node : overview.at("nodes")) {
    nodes.push_back({Cell(node.at("address")), Cell(node.at("leads"))});
  }
  Table destinations = {{"DESTINATION", "STATE", "LEADER", "TERM", "STANDBYS", "SOURCE"}};
  Table consumers = {{"DESTINATION", "CLIENT", "STATE", "LAG S", "POSITION", "GTIDS"}};
  std::vector<std::string> notes;
  for (const Json& destination : overview.at("destinations")) {
    const std::string name = destination.at("name");
    const auto note = [&](const std::string& topic, const std::string& text) {
      if (!text.empty()) notes.push_back(fmt::format("{}: {}{}", name, topic, text));
    };
    destinations.push_back({name, Cell(destination.at("state")), Cell(destination.at("leader")),
                            Cell(destination.at("term")), Cell(destination.at("standbys").size()),
                            Cell(destination.at("source"))});
    const std::string reason = destination.at("reason");
    note("", reason);
    for (const Json& warning : destination.at("warnings")) note("warning: ", warning);
    for (const Json& standby : destination.at("standbys")) {
      note(Cell(standby.at("address")) + " could not take over: ", standby.at("unfit"));
    }
    for (const Json& consumer : destination.at("consumers")) {
      const std::string id = Cell(consumer.at("clientId"));
      const std::string file = consumer.value("file", "");
      consumers.push_back({name, id, Cell(consumer.at("state")), Cell(consumer.at("lagSeconds")),
                           file.empty() ? "-" : file + ":" + Cell(consumer.at("offset")),
                           Cell(consumer.value("gtids", ""))});
      if (consumer.contains("snapshot"))
        note("client " + id + ": snapshot ", consumer.at("snapshot").at("text"));
      if (const std::string own = consumer.at("reason"); reason.find(own) == std::string::npos) {
        note("client " + id + ": ", own);
      }
    }
  }
  if (nodes.size() == 1) PrintLine("No node is running.");
  for (const Table* table : {&nodes, &destinations, &consumers}) PrintTable(*table);
  for (const std::string& note : notes) PrintLine(note);
}

ExitCode ShowStatus(const ClusterArguments& arguments) {
  const auto zk = admin::ConnectTo(EnsembleOf(arguments));
  const Json overview = admin::ReadStatus(*zk, arguments.destination);
  if (arguments.json) {
    fmt::print("{}\n", coordinator::JsonText(overview));
  } else {
    PrintOverview(overview);
  }
  return kSuccess;
}

ExitCode SwitchOver(const ClusterArguments& arguments) {
  const auto zk = admin::ConnectTo(EnsembleOf(arguments));
  const admin::Switchover result =
      admin::SwitchOver(*zk, arguments.destination, arguments.successor);
  if (result.leader == result.old_leader) {
    Print("{} already leads {}.", result.leader, arguments.destination);
  } else {
    Print("{} has passed from {} to {} in term {}{}", arguments.destination, result.old_leader,
          Cell(result.leader), result.term,
          result.problem.empty() ? "." : ", and is " + result.state + ": " + result.problem);
  }
  return result.succeeded ? kSuccess : kFailure;
}

}  // namespace

void AddStatus(CLI::App& app) {
  auto [status, arguments] =
      AddCommand(app, "status", "Show a cluster's nodes, leaders and consumers", ShowStatus);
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
