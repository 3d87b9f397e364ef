#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "coordinator/overview.h"
#include "coordinator/record_json.h"
#include "coordinator/succession.h"
#include "server/cli/admin_context.h"

namespace millrace::cli {
namespace {

using Json = nlohmann::json;
using Table = std::vector<std::vector<std::string>>;

constexpr std::chrono::seconds kSwitchoverPatience{30};
constexpr std::chrono::milliseconds kSwitchoverLook{20};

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

void RequireDestination(coordinator::ZkClient& zk, const std::string& name) {
  const std::vector<std::string> names = zk.Children(coordinator::kDestinationsPath);
  if (std::ranges::count(names, name) == 0) {
    Fail(ErrorKind::kInvalid, "the cluster has no destination {}; it has: {}", name,
         names.empty() ? "none" : Join(names, ", "));
  }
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
      const std::string file = consumer.value("file", "");
      consumers.push_back({name, Cell(consumer.at("clientId")), Cell(consumer.at("state")),
                           Cell(consumer.at("lagSeconds")),
                           file.empty() ? "-" : file + ":" + Cell(consumer.at("offset")),
                           Cell(consumer.value("gtids", ""))});
      if (consumer.contains("snapshot"))
        note("client " + Cell(consumer.at("clientId")) + ": snapshot ",
             consumer.at("snapshot").at("text"));
      if (const std::string own = consumer.at("reason"); reason.find(own) == std::string::npos) {
        note("client " + Cell(consumer.at("clientId")) + ": ", own);
      }
    }
  }
  if (nodes.size() == 1) PrintLine("No node is running.");
  for (const Table* table : {&nodes, &destinations, &consumers}) PrintTable(*table);
  for (const std::string& note : notes) PrintLine(note);
}

}  // namespace

ExitCode ShowStatus(const ClusterArguments& arguments) {
  const std::unique_ptr<coordinator::ZooKeeper> zk = ConnectTo(EnsembleOf(arguments));
  if (!arguments.destination.empty()) RequireDestination(*zk, arguments.destination);
  const Json overview = coordinator::ReadOverview(*zk, arguments.destination);
  if (arguments.json) {
    fmt::print("{}\n", coordinator::JsonText(overview));
  } else {
    PrintOverview(overview);
  }
  return kSuccess;
}

ExitCode SwitchOver(const ClusterArguments& arguments) {
  const std::unique_ptr<coordinator::ZooKeeper> zk = ConnectTo(EnsembleOf(arguments));
  const std::string& name = arguments.destination;
  RequireDestination(*zk, name);
  if (!arguments.successor.empty() &&
      coordinator::ReadDestination(*zk, name).at("leader") == arguments.successor) {
    PrintLine(fmt::format("{} already leads {}.", arguments.successor, name));
    return kSuccess;
  }
  const std::string old =
      coordinator::RequestSwitchover(*zk, coordinator::ZkPaths(name), arguments.successor);
  for (const coordinator::Time deadline = zk->Now() + kSwitchoverPatience; zk->Now() < deadline;
       std::this_thread::sleep_for(kSwitchoverLook)) {
    const Json now = coordinator::ReadDestination(*zk, name);
    const std::string state = now.at("state");
    if (now.at("leader").is_null() || now.at("leader") == old || state == "starting") continue;
    const std::string reason = now.at("reason");
    PrintLine(fmt::format("{} has passed from {} to {} in term {}{}", name, old,
                          Cell(now.at("leader")), Cell(now.at("term")),
                          reason.empty() ? "." : ", and is " + state + ": " + reason));
    const bool as_asked = arguments.successor.empty() || now.at("leader") == arguments.successor;
    return reason.empty() && as_asked ? kSuccess : kFailure;
  }
  Fail(ErrorKind::kRefused, "no other node has taken {} over within {} s; see `millrace status`",
       name, kSwitchoverPatience.count());
}

}  // namespace millrace::cli
