#include "coordinator/zk_paths.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace millrace::coordinator {

void ZkPaths::Create(ZkClient& zk) const {
  CreatePath(zk, root_, Others::kAddChildren);  // Canal's clients add their own folders.
  for (const std::string& path : {candidates(), handover(), question(), epoch()}) {
    CreatePath(zk, path);
  }
}

void CreatePath(ZkClient& zk, const std::string& path, Others others) {
  if (path.empty() || zk.Get(path, Watch::kNo)) return;
  CreatePath(zk, path.substr(0, path.rfind('/')));
  zk.Commit({{.kind = Op::Kind::kCreate, .path = path, .others = others}});
}

void DeleteTree(ZkClient& zk, const std::string& path, const std::string& kept) {
  for (std::vector<std::string> left = {path}, seen; !left.empty() || !seen.empty();) {
    if (left.empty()) {
      if (!(kept + "/").starts_with(seen.back() + "/"))
        zk.Commit({{Op::Kind::kDelete, seen.back()}});
      seen.pop_back();
      continue;
    }
    const std::string& node = seen.emplace_back(std::move(left.back()));
    left.pop_back();
    for (const std::string& child : zk.Children(node))
      left.push_back(fmt::format("{}/{}", node, child));
  }
}

bool Register(ZkClient& zk, const std::string& path, const std::string& data) {
  const std::optional<Znode> node = zk.Get(path, Watch::kYes);
  if (node) return node->owner == zk.session().id;
  return !zk.Commit({{Op::Kind::kCreateEphemeral, path, data}});
}

Running Running::Parse(const std::string& text) try {
  const auto json = nlohmann::json::parse(text);
  return {json.value("address", ""), json.value("active", true), json.value("successor", "")};
} catch (const nlohmann::json::exception&) {
  return {};
}

std::string Running::ToText() const {
  nlohmann::json json = {{"active", active}, {"address", address}};
  if (!successor.empty()) json["successor"] = successor;
  return json.dump();
}

}  // namespace millrace::coordinator
