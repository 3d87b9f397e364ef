#include "server/cli/status_table.h"

#include <nlohmann/json.hpp>

#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

std::string Cell(const nlohmann::json& value) {
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  return value.is_null() || text.empty() ? "-" : text;
}

std::string PositionCell(const nlohmann::json& consumer) {
  const std::string file = consumer.value("file", "");
  return file.empty() ? "-" : file + ":" + Cell(consumer.at("offset"));
}

std::string ConnectionCell(const nlohmann::json& consumer) {
  const nlohmann::json& connected = consumer.at("connected");
  if (connected.is_null()) return "-";
  const std::string peer = consumer.at("peer");
  if (connected == true) return peer.empty() ? "yes" : peer;
  return peer.empty() ? "no" : "no, was " + peer;
}

std::string LastRequestCell(const nlohmann::json& consumer) {
  const nlohmann::json& time = consumer.at("lastRequest");
  return time.is_null() ? "-"
                        : fmt::format("{} s ago", std::max<int64_t>(
                                                      0, std::time(nullptr) - time.get<int64_t>()));
}

// `shown` is a reason that has been printed already.
std::vector<std::string> NotesOn(const nlohmann::json& consumer, const std::string& shown) {
  const nlohmann::json& output = consumer.at("output");
  const std::string label =
      (output.is_null() ? "client " : "output ") + Cell(consumer.at("name")) + ": ";
  std::vector<std::string> notes;
  if (consumer.contains("snapshot"))
    notes.push_back(label + "snapshot " + Cell(consumer.at("snapshot").at("text")));
  if (const std::string own = consumer.at("reason"); shown.find(own) == std::string::npos)
    notes.push_back(label + own);
  if (!output.is_null() && output.at("leftover") == true)
    notes.push_back(label +
                    "it is no longer defined, and keeps its cursor until `millrace output remove`");
  return notes;
}

}  // namespace

void PrintOverview(const nlohmann::json& overview) {
  Table nodes = {{"NODE", "LEADS"}};
  for (const nlohmann::json& node : overview.at("nodes"))
    nodes.push_back({Cell(node.at("address")), Cell(node.at("leads"))});
  Table destinations = {{"DESTINATION", "STATE", "LEADER", "TERM", "STANDBYS", "SOURCE", "OWNER"}};
  Table consumers = {{"DESTINATION", "CLIENT", "STATE", "LAG S", "POSITION", "GTIDS", "CONNECTED",
                      "LAST REQUEST"}};
  std::vector<std::string> notes;
  bool runs = nodes.size() > 1;
  for (const nlohmann::json& destination : overview.at("destinations")) {
    const std::string name = destination.at("name");
    const auto note = [&](const std::string& topic, const std::string& text) {
      if (!text.empty()) notes.push_back(fmt::format("{}: {}{}", name, topic, text));
    };
    runs |= destination.at("state") != "vacant";
    destinations.push_back({name, Cell(destination.at("state")), Cell(destination.at("leader")),
                            Cell(destination.at("term")), Cell(destination.at("standbys").size()),
                            Cell(destination.at("source")), Cell(destination.at("owner"))});
    note("", destination.at("reason"));
    for (const nlohmann::json& warning : destination.at("warnings")) note("warning: ", warning);
    for (const nlohmann::json& standby : destination.at("standbys"))
      note(Cell(standby.at("address")) + " could not take over: ", standby.at("unfit"));
    for (const nlohmann::json& consumer : destination.at("consumers")) {
      consumers.push_back({name, Cell(consumer.at("name")), Cell(consumer.at("state")),
                           Cell(consumer.at("lagSeconds")), PositionCell(consumer),
                           Cell(consumer.value("gtids", "")), ConnectionCell(consumer),
                           LastRequestCell(consumer)});
      for (const std::string& text : NotesOn(consumer, destination.at("reason"))) note("", text);
    }
  }
  if (!runs) PrintLine("No node is running.");
  for (const Table* table : {&nodes, &destinations, &consumers}) PrintTable(*table);
  for (const std::string& note : notes) PrintLine(note);
}

void PrintOutputs(const nlohmann::json& outputs) {
  Table table = {{"OUTPUT", "TYPE", "STATE", "LAG S", "POSITION", "SET ASIDE", "CLIENT ID"}};
  for (const nlohmann::json& each : outputs) {
    const nlohmann::json& output = each.at("output");
    table.push_back({Cell(each.at("name")), Cell(output.at("type")),
                     output.at("paused") == true ? "paused" : Cell(each.at("state")),
                     Cell(each.at("lagSeconds")), PositionCell(each), Cell(output.at("setAside")),
                     Cell(each.at("clientId"))});
  }
  if (outputs.empty()) PrintLine("It has no output.");
  PrintTable(table);
  for (const nlohmann::json& each : outputs) std::ranges::for_each(NotesOn(each, ""), PrintLine);
}

}  // namespace millrace::cli
