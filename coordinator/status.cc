#include "coordinator/status.h"

#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

// A status renews the lease, so it must never be too large to write.
constexpr size_t kMostReasonBytes = 4096;
constexpr size_t kMostStatusBytes = 512 * 1024;

}  // namespace

bool LeaderStatus::IsCloseTo(LeaderStatus other) const {
  for (auto& [id, theirs] : other.consumers) {
    const auto ours = consumers.find(id);
    if (ours == consumers.end()) return false;
    const std::optional<int64_t>& lag = ours->second.lag_seconds;
    if (theirs.state == "away" && lag && theirs.lag_seconds &&
        50 * std::abs(*lag - *theirs.lag_seconds) <= *lag)
      theirs.lag_seconds = lag;
  }
  return *this == other;
}

std::string LeaderStatus::ToText() const {
  nlohmann::json json = {{"state", state},
                         {"reason", reason.substr(0, kMostReasonBytes)},
                         {"source", source},
                         {"history", history},
                         {"warnings", nlohmann::json::array()},
                         {"consumers", nlohmann::json::array()}};
  for (const std::string& warning : warnings) {
    json["warnings"].push_back(warning.substr(0, kMostReasonBytes));
  }
  size_t bytes = 0;
  for (const auto& [id, consumer] : consumers) {
    nlohmann::json item = {{"clientId", id},
                           {"state", consumer.state},
                           {"reason", consumer.reason.substr(0, kMostReasonBytes)}};
    if (consumer.lag_seconds) item["lagSeconds"] = *consumer.lag_seconds;
    bytes += JsonText(item).size();
    if (bytes > kMostStatusBytes) break;
    json["consumers"].push_back(std::move(item));
  }
  return JsonText(json);
}

LeaderStatus LeaderStatus::Parse(const std::string& text) try {
  const auto json = nlohmann::json::parse(text);
  LeaderStatus status{json.at("state"), json.at("reason"), json.at("source"), json.at("history"),
                      json.at("warnings")};
  for (const nlohmann::json& item : json.at("consumers")) {
    ConsumerStatus& consumer = status.consumers[item.at("clientId")];
    consumer = {item.at("state"), item.at("reason")};
    if (item.contains("lagSeconds")) consumer.lag_seconds = item.at("lagSeconds");
  }
  return status;
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace millrace::coordinator
