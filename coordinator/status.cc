#include "coordinator/status.h"

#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

// Writing the status renews the lease, so the status must never be too large to write.
constexpr size_t kMostReasonBytes = 4096;
constexpr size_t kMostStatusBytes = 512 * 1024;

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

bool LeaderStatus::IsCloseTo(LeaderStatus other) const {
  for (auto& [id, theirs] : other.consumers) {
    const auto ours = consumers.find(id);
    if (ours == consumers.end()) return false;
    const std::optional<int64_t>& lag = ours->second.lag_seconds;
    if (theirs.state == ConsumerState::kAway && lag && theirs.lag_seconds &&
        50 * std::abs(*lag - *theirs.lag_seconds) <= *lag)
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
  }
  return status;
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace millrace::coordinator
