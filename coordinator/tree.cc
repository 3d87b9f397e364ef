#include "coordinator/tree.h"

#include <nlohmann/json.hpp>

namespace millrace::coordinator {

void Tree::Create(Keeper& keeper) const {
  CreatePath(keeper, root_, Others::kAddChildren);  // Canal's clients add their own folders.
  for (const std::string& path : {candidates(), handover(), question(), epoch()}) {
    CreatePath(keeper, path);
  }
}

void CreatePath(Keeper& keeper, const std::string& path, Others others) {
  if (path.empty() || keeper.Get(path, Watch::kNo)) return;
  CreatePath(keeper, path.substr(0, path.rfind('/')));
  keeper.Commit({{.kind = Op::Kind::kCreate, .path = path, .others = others}});
}

bool Register(Keeper& keeper, const std::string& path) {
  const std::optional<Znode> node = keeper.Get(path, Watch::kYes);
  if (node) return node->owner == keeper.session().id;
  return !keeper.Commit({{Op::Kind::kCreateEphemeral, path}});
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
