#include "coordinator/status.h"

#include <algorithm>
#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

// Writing the status renews the lease, so the status must never be too large to write.
constexpr size_t kMostReasonBytes = 4096;
constexpr size_t kMostStatusBytes = 512 * 1024;
constexpr int64_t kRequestPrecisionSeconds = 30;

void AddState(Json& json, const auto& status) {
  json["state"] = NameOf(status.state);
  json["reason"] = status.problem.reason.substr(0, kMostReasonBytes);
  if (!status.problem.empty()) json["cause"] = status.problem.label();
}

// A leader of another release may give no cause, or a name that this one does not know.
void ReadState(const Json& json, auto& status) {
  const std::string state = json.at("state");
  status.state = ParseEnum<decltype(status.state)>(state).value_or(status.state);
  status.problem = {json.at("reason"),
                    ParseEnum<Cause>(json.value("cause", "")).value_or(Cause::kOther)};
}

}  // namespace

bool ConsumerStatus::IsBlockedAlone() const {
  constexpr std::array kOwn = {Cause::kBroker, Cause::kTooLarge, Cause::kTarget, Cause::kHeldDdl};
  return !output.empty() && !problem.empty() && std::ranges::count(kOwn, problem.cause) > 0;
}

bool LeaderStatus::ServesNobody() const {
  const auto is_blocked = [](const auto& each) { return each.second.IsBlockedAlone(); };
  const auto is_served = [](const auto& each) {
    return each.second.state == ConsumerState::kReading;
  };
  return troubled() ||
         (std::ranges::any_of(consumers, is_blocked) && std::ranges::none_of(consumers, is_served));
}

bool LeaderStatus::IsCloseTo(LeaderStatus other) const {
  for (auto& [id, theirs] : other.consumers) {
    const auto ours = consumers.find(id);
    if (ours == consumers.end()) return false;
    const std::optional<int64_t>& lag = ours->second.lag_seconds;
    const std::optional<int64_t>& asked = ours->second.last_request;
    if (theirs.connected == true && asked && theirs.last_request &&
        std::abs(*asked - *theirs.last_request) < kRequestPrecisionSeconds)
      theirs.last_request = asked;
    const bool is_absent = theirs.state == ConsumerState::kAway ||
                           theirs.state == ConsumerState::kPaused ||
                           theirs.state == ConsumerState::kDisconnected;
    if (is_absent && lag && theirs.lag_seconds && 50 * std::abs(*lag - *theirs.lag_seconds) <= *lag)
      theirs.lag_seconds = lag;
  }
  return *this == other;
}

std::string LeaderStatus::ToText() const {
  nlohmann::json json = {{"source", source},
                         {"history", history},
                         {"warnings", nlohmann::json::array()},
                         {"consumers", nlohmann::json::array()}};
  AddState(json, *this);
  for (const std::string& warning : warnings) {
    json["warnings"].push_back(warning.substr(0, kMostReasonBytes));
  }
  size_t bytes = 0;
  for (const auto& [id, consumer] : consumers) {
    nlohmann::json item = {{"clientId", id}};
    AddState(item, consumer);
    if (consumer.lag_seconds) item["lagSeconds"] = *consumer.lag_seconds;
    if (!consumer.output.empty()) item["output"] = {consumer.output, consumer.output_type};
    if (consumer.connected) item["connected"] = *consumer.connected;
    if (consumer.last_request) item["lastRequest"] = *consumer.last_request;
    if (!consumer.peer.empty()) item["peer"] = consumer.peer;
    bytes += JsonText(item).size();
    if (bytes > kMostStatusBytes) break;
    json["consumers"].push_back(std::move(item));
  }
  return JsonText(json);
}

LeaderStatus LeaderStatus::Parse(const std::string& text) try {
  const auto json = nlohmann::json::parse(text);
  LeaderStatus status{
      .source = json.at("source"), .history = json.at("history"), .warnings = json.at("warnings")};
  ReadState(json, status);
  for (const nlohmann::json& item : json.at("consumers")) {
    ConsumerStatus& consumer = status.consumers[item.at("clientId")];
    ReadState(item, consumer);
    if (item.contains("lagSeconds")) consumer.lag_seconds = item.at("lagSeconds");
    if (item.contains("output")) {
      consumer.output = item.at("output").at(0);
      consumer.output_type = item.at("output").at(1);
    }
    if (item.contains("connected")) consumer.connected = item.at("connected").get<bool>();
    if (item.contains("lastRequest")) consumer.last_request = item.at("lastRequest");
    consumer.peer = item.value("peer", "");
  }
  return status;
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace millrace::coordinator
