#include "coordinator/definition.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

constexpr int kDefinitionFormat = 1;
constexpr size_t kDigestBytes = 12;
constexpr size_t kMostRevisions = 1000;
constexpr size_t kMostNodes = 256;

std::string ValueOf(const Definition& definition, const std::string& key) {
  const auto found = definition.find(key);
  return found != definition.end() ? found->second : "";
}

Definition MarksOf(Definition definition) {
  constexpr size_t kMarkBytes = 6;
  for (auto& [key, value] : definition) value = ToHex(Sha256(value).substr(0, kMarkBytes));
  return definition;
}

// Whether a node's files may replace the current definition. `before` is what its files held when
// it last joined, or null for a new node. All three come from MarksOf.
bool MayReplace(const Definition* before, const Definition& files, const Definition& current) {
  return std::ranges::all_of(DifferingKeys(files, current), [&](const std::string& key) {
    // All modes share one cursor, so only a node that has run in the current mode may change it.
    if (key == kModeKey) return before != nullptr && ValueOf(*before, key) == ValueOf(current, key);
    // A value that the node has kept from its stale files would undo a change that it has missed.
    return before == nullptr || ValueOf(*before, key) != ValueOf(files, key);
  });
}

}  // namespace

// The members' names are the stored keys.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DefinitionRecord::Node, address, digest, marks, revision)

std::string DigestOf(const Definition& definition) {
  return ToHex(Sha256(JsonText(definition)).substr(0, kDigestBytes));
}

std::vector<std::string> DifferingKeys(const Definition& a, const Definition& b) {
  Definition unequal;
  std::ranges::set_symmetric_difference(a, b, std::inserter(unequal, unequal.end()));
  std::vector<std::string> keys;
  for (const auto& [key, value] : unequal) keys.push_back(key);
  return keys;
}

void DefinitionRecord::Join(const Member& member, const Definition& files) {
  for (auto& [name, node] : nodes) {
    if (name == member.name) {
      node.address = member.address;
    } else if (node.address == member.address) {
      node.address.clear();
    }
  }
  const std::string digest = DigestOf(files);
  const auto before = nodes.find(member.name);
  const bool is_member = before != nodes.end();
  if (is_member && before->second.digest == digest) return;

  // A stale node that moves up to a revision which has been replaced since is only catching up.
  const auto known = revisions.find(digest);
  const bool is_change =
      known == revisions.end() || (is_member && (before->second.digest == DigestOf(current) ||
                                                 known->second < before->second.revision));
  const Definition marks = MarksOf(files);
  const bool drops_a_key = std::ranges::any_of(
      current, [&files](const auto& each) { return !files.contains(each.first); });
  const bool is_held_back = !is_member && member.only_adds_at_first && drops_a_key;
  if (revision == 0 ||
      (is_change && !is_held_back &&
       MayReplace(is_member ? &before->second.marks : nullptr, marks, MarksOf(current)))) {
    Set(files);
  }

  if (!is_member && nodes.size() >= kMostNodes) {
    nodes.erase(
        std::ranges::min_element(nodes, {}, [](const auto& node) { return node.second.revision; }));
  }
  nodes[member.name] = {member.address, digest, marks,
                        revisions.contains(digest) ? revisions.at(digest) : 0};
}

void DefinitionRecord::Merge(const DefinitionRecord& other) {
  revision = std::max(revision, other.revision);
  if (other.revision != 0 && !revisions.contains(DigestOf(other.current))) Set(other.current);
  for (auto [name, node] : other.nodes) {
    node.revision = revisions.contains(node.digest) ? revisions.at(node.digest) : 0;
    nodes[name] = std::move(node);
  }
}

void DefinitionRecord::Set(const Definition& definition) {
  const std::string digest = DigestOf(definition);
  if (revision != 0 && digest == DigestOf(current)) return;
  current = definition;
  revisions[digest] = ++revision;
  if (revisions.size() > kMostRevisions) {
    revisions.erase(
        std::ranges::min_element(revisions, {}, [](const auto& each) { return each.second; }));
  }
}

std::optional<std::string> DefinitionRecord::Staleness(const std::string& address) const {
  const auto node =
      std::ranges::find_if(nodes, [&](const auto& each) { return each.second.address == address; });
  if (node == nodes.end() || node->second.digest == DigestOf(current)) return std::nullopt;
  const uint32_t held = node->second.revision;
  return fmt::format(
      "the files of {} are stale: they hold {}, and the cluster goes by revision {}, which differs "
      "in {}",
      address,
      held != 0 ? fmt::format("revision {} of the definition", held)
                : "a definition that was not taken",
      revision, millrace::Join(DifferingKeys(node->second.marks, MarksOf(current)), ", "));
}

DefinitionRecord DefinitionStore::Parse(const std::optional<Znode>& node) const try {
  if (!node) return {};
  const Json json = Json::parse(node->data);
  CheckFormatVersion(json, kDefinitionFormat);
  DefinitionRecord record{json.at("revision"), json.at("values"), json.at("revisions")};
  for (const auto& [name, each] : json.at("nodes").items()) each.get_to(record.nodes[name]);
  return record;
} catch (const std::exception& failure) {
  FailToRead(failure, paths_.definition(),
             "Restore it, or run `millrace definition set` with the files that are right");
}

bool DefinitionStore::Replace(const std::optional<Znode>& node, const DefinitionRecord& record,
                              std::vector<Op> ops) {
  const Json json = {{"version", kDefinitionFormat},
                     {"revision", record.revision},
                     {"values", record.current},
                     {"revisions", record.revisions},
                     {"nodes", record.nodes}};
  paths_.Create(zk_);
  ops.push_back(node ? Op{Op::Kind::kSet, paths_.definition(), JsonText(json), node->version}
                     : Op{Op::Kind::kCreate, paths_.definition(), JsonText(json)});
  return !zk_.Commit(ops);
}

DefinitionRecord DefinitionStore::Load() { return Parse(zk_.Get(paths_.definition(), Watch::kNo)); }

// Two nodes with the same name would each mistake the other's files for its own earlier ones.
void DefinitionStore::RequireNameIsFree(const DefinitionRecord& record, const Member& member,
                                        const Definition& files) {
  const auto known = record.nodes.find(member.name);
  if (known == record.nodes.end() || known->second.address.empty()) return;
  const std::string& address = known->second.address;
  if (address == member.address && known->second.digest == DigestOf(files)) return;
  const std::optional<Znode> candidate = zk_.Get(paths_.candidate(address), Watch::kNo);
  if (!candidate || candidate->owner == zk_.session().id) return;
  Fail(ErrorKind::kUnavailable,
       "another session, at {}, has this node's name {}; an earlier process is waited out, but two "
       "nodes need their own millrace.node.name",
       address, member.name);
}

// The loops here and in Set end, because each conflict means that another node's write succeeded.
const DefinitionRecord& DefinitionStore::Join(const Member& member, const Definition& files) {
  while (true) {
    const std::optional<Znode> node = zk_.Get(paths_.definition(), Watch::kYes);
    const DefinitionRecord stored = Parse(node);
    DefinitionRecord record = stored;
    if (!joined_) {
      RequireNameIsFree(stored, member, files);
      record.Join(member, files);
    } else if (stored.revision < joined_->revision || !stored.nodes.contains(member.name)) {
      record = *joined_;
      record.Merge(stored);
    }
    if (record == stored) return joined_.emplace(std::move(record));
    // Register in the same write, so that another node with this name finds it in use at once.
    std::vector<Op> ops;
    if (const std::string path = paths_.candidate(member.address); !zk_.Get(path, Watch::kNo)) {
      ops.push_back({Op::Kind::kCreateEphemeral, path, kNewCandidate});
    }
    Replace(node, record, std::move(ops));  // This fires the watch; the next turn sets it again.
  }
}

DefinitionRecord DefinitionStore::Set(const Definition& definition) {
  while (true) {
    const std::optional<Znode> node = zk_.Get(paths_.definition(), Watch::kNo);
    DefinitionRecord record;
    try {
      record = Parse(node);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;
    }
    record.Set(definition);
    if (Replace(node, record)) return record;
  }
}

}  // namespace millrace::coordinator
