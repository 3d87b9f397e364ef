#include "coordinator/zk_cursor_store.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

constexpr int kMostConflicts = 10;
constexpr const char* kCanalCursorType = "com.alibaba.otter.canal.protocol.position.LogPosition";

[[noreturn]] void FailOnConflicts(const ZkPaths& paths) {
  Fail(ErrorKind::kUnavailable, "the nodes below {} keep changing", paths.root());
}

void ReadCursor(const std::string& path, const std::string& text, ConsumerRecord& consumer) try {
  consumer.cursor = CursorFromJson(Json::parse(text));
} catch (const Json::exception&) {
  consumer.damage = fmt::format("{} {}", path, text.empty() ? "is empty" : "is not JSON");
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kRefused) FailToRead(error, path, "");
  consumer.damage = fmt::format("{}: {}", path, error.what());
}

bool IsMove(const Op& op) { return op.kind == Op::Kind::kSet && op.path.ends_with("/cursor"); }

// Splits the changes into writes that ZooKeeper accepts. Only cursor moves go into later writes: a
// cursor may lag behind the state, but must not pass a rename that the state's masks lack.
std::vector<std::vector<Op>> SplitIntoWrites(std::vector<Op> ops) {
  constexpr size_t kMostBytes = size_t{512} * 1024;
  std::ranges::partition(ops, std::not_fn(IsMove));
  std::vector<std::vector<Op>> writes;
  size_t bytes = 0;
  for (Op& op : ops) {
    const size_t size = op.path.size() + op.data.size();
    if (writes.empty() || (IsMove(op) && bytes + size > kMostBytes)) {
      writes.emplace_back();
      bytes = 0;
    }
    bytes += size;
    writes.back().push_back(std::move(op));
  }
  return writes;
}

}  // namespace

ZkCursorStore::ZkCursorStore(ZkClient& zk, const std::string& destination, SourceAddress source,
                             std::shared_ptr<Term> term)
    : zk_(zk), paths_(destination), source_(std::move(source)), term_(std::move(term)) {}

std::optional<int32_t> ZkCursorStore::StateVersion() {
  const std::optional<Znode> state = zk_.Get(paths_.state(), term_ ? Watch::kYes : Watch::kNo);
  return state ? std::optional(state->version) : std::nullopt;
}

ZkCursorStore::StoredNodes ZkCursorStore::Read() {
  for (int attempt = 0; attempt < kMostConflicts; ++attempt) {
    StoredNodes stored{StateVersion()};
    std::vector<std::string> paths = {paths_.state(), paths_.installation(), paths_.outputs()};
    for (const std::string& name : zk_.Children(paths_.root())) {
      if (const std::optional<int16_t> id = ParseNumber<int16_t>(name)) {
        stored.folders.push_back(*id);
        paths.insert(paths.end(), {paths_.cursor(*id), paths_.filter(*id)});
      }
    }
    for (const std::string& path : paths) {
      if (std::optional<Znode> node = zk_.Get(path, Watch::kNo)) {
        stored.texts[path] = std::move(node->data);
      }
    }
    if (StateVersion() == stored.state_version) return stored;
  }
  FailOnConflicts(paths_);
}

std::optional<DestinationRecord> ZkCursorStore::Parse(const StoredNodes& stored) const {
  const Texts& texts = stored.texts;
  const auto installation = texts.find(paths_.installation());
  if (texts.size() == texts.count(paths_.installation())) return std::nullopt;
  DestinationRecord record;
  if (const auto state = texts.find(paths_.state()); state != texts.end()) {
    try {
      const auto json = Json::parse(state->second);
      record = StateFromJson(json);
      for (const Json& item : json.at("consumers")) {
        const int16_t id = item.at("clientId");
        record.consumers[id] = SubscriptionFromJson(item);
        if (item.at("hasCursor") && !texts.contains(paths_.cursor(id))) {
          record.consumers[id].damage = paths_.cursor(id) + " is missing";
        }
      }
    } catch (const std::exception& failure) {
      FailToRead(failure, paths_.state(),
                 "Restore it, or delete it: the cursors stay, and a consumer that has none starts "
                 "at the present");
    }
  }
  if (installation != texts.end()) record.installation = installation->second;
  if (const auto outputs = texts.find(paths_.outputs()); outputs != texts.end()) {
    try {
      OutputsFromJson(Json::parse(outputs->second), record);
    } catch (const std::exception& failure) {
      FailToRead(failure, paths_.outputs(),
                 "Restore it, or delete it and give each output its clientId: the cursors stay, "
                 "and pauses and the rows that were set aside are forgotten");
    }
  }
  // A Canal client makes its own folder before it subscribes, so an empty folder is no consumer.
  for (const int16_t id : stored.folders) {
    if (const auto filter = texts.find(paths_.filter(id)); filter != texts.end()) {
      record.consumers[id].filter = filter->second;
    }
    if (const auto cursor = texts.find(paths_.cursor(id)); cursor != texts.end()) {
      ReadCursor(cursor->first, cursor->second, record.consumers[id]);
    }
  }
  return record;
}

// 0 for a damaged node, which the leader then writes over.
uint64_t ZkCursorStore::EditsIn(const StoredNodes& stored) const try {
  const auto state = stored.texts.find(paths_.state());
  return state == stored.texts.end() ? 0 : Json::parse(state->second).value("edits", uint64_t{0});
} catch (const Json::exception&) {
  return 0;
}

ZkCursorStore::Texts ZkCursorStore::Render(const DestinationRecord& record) const {
  const SourceAddress source = record.standby.value_or(source_);
  Json state = StateToJson(record, source);
  state["consumers"] = Json::array();
  Texts texts;
  for (const auto& [id, consumer] : record.consumers) {
    Json item = SubscriptionToJson(consumer);
    item["clientId"] = id;
    item["hasCursor"] = consumer.cursor || !consumer.damage.empty();
    state["consumers"].push_back(std::move(item));
    if (!consumer.filter.empty()) texts[paths_.filter(id)] = consumer.filter;
    if (consumer.cursor) {
      Json cursor = ToJson(*consumer.cursor, source);
      cursor["@type"] = kCanalCursorType;  // It sorts first, where Canal needs it.
      texts[paths_.cursor(id)] = JsonText(cursor);
    } else if (!consumer.damage.empty()) {
      // A stand-in that is only compared and never written, so the damaged node stays as it is.
      texts[paths_.cursor(id)] = consumer.damage;
    }
  }
  texts[paths_.state()] = JsonText(state);
  if (!record.installation.empty()) texts[paths_.installation()] = record.installation;
  if (const Json outputs = OutputsToJson(record); !outputs.is_null())
    texts[paths_.outputs()] = JsonText(outputs);
  return texts;
}

std::vector<Op> ZkCursorStore::Changes(const StoredNodes& stored, const Texts& before,
                                       const Texts& after) {
  std::vector<Op> ops;
  for (const auto& [path, text] : after) {
    if (const auto old = before.find(path); old != before.end() && old->second == text) continue;
    const bool exists = stored.texts.contains(path);
    if (!exists) {
      const std::string folder = path.substr(0, path.rfind('/'));
      CreatePath(zk_, paths_.root(), Others::kAddChildren);
      CreatePath(zk_, folder,
                 folder == paths_.ours() ? Others::kRead : Others::kAddAndDeleteChildren);
    }
    ops.push_back({exists ? Op::Kind::kSet : Op::Kind::kCreate, path, text});
  }
  for (const auto& [path, text] : before) {
    if (!after.contains(path) && stored.texts.contains(path)) {
      ops.push_back({Op::Kind::kDelete, path});
    }
  }
  if (ops.empty() || !stored.state_version) return ops;
  // Anything but a cursor's move raises the state's version, so that an edit begun before it fails.
  const bool only_moves = std::ranges::all_of(ops, IsMove);
  std::erase_if(ops, [this](const Op& op) { return op.path == paths_.state(); });
  ops.push_back(only_moves ? Op{Op::Kind::kCheck, paths_.state(), "", *stored.state_version}
                           : Op{Op::Kind::kSet, paths_.state(), after.at(paths_.state()),
                                *stored.state_version});
  return ops;
}

std::optional<DestinationRecord> ZkCursorStore::Load() { return Parse(Read()); }

bool ZkCursorStore::Write(std::vector<Op> changes, std::optional<int32_t>& state_version) {
  for (std::vector<Op>& ops : SplitIntoWrites(std::move(changes))) {
    const auto state = std::ranges::find(ops, paths_.state(), &Op::path);
    const bool sets_state = state != ops.end() && state->kind != Op::Kind::kCheck;
    if (state == ops.end()) ops.push_back({Op::Kind::kCheck, paths_.state(), "", *state_version});
    if (!term_->Write(std::move(ops))) return false;
    if (sets_state) state_version = state_version.value_or(-1) + 1;
  }
  return true;
}

bool ZkCursorStore::Save(const DestinationRecord& record) {
  const Texts wanted = Render(record);
  watch_events_at_save_ = term_->watch_events();
  for (int attempt = 0; attempt < kMostConflicts; ++attempt) {
    // Whatever goes wrong from here on, the next attempt reads afresh.
    std::optional<StoredNodes> stored = std::exchange(known_, std::nullopt);
    if (!stored || stored->state_version != StateVersion()) stored = Read();
    if (EditsIn(*stored) > record.edits) return false;
    if (!Write(Changes(*stored, stored->texts, wanted), stored->state_version)) continue;
    stored->texts = wanted;
    known_ = std::move(stored);
    return true;
  }
  FailOnConflicts(paths_);
}

// It writes only what the change has touched, since the leader may be moving the other cursors.
void ZkCursorStore::Edit(const std::function<void(DestinationRecord&)>& change) {
  for (int attempt = 0; attempt < kMostConflicts; ++attempt) {
    const StoredNodes stored = Read();
    DestinationRecord record = Parse(stored).value_or(DestinationRecord());
    Texts before = Render(record);
    ++record.edits;
    change(record);
    // Write an edited cursor even if it looks unchanged: the leader may have moved it meanwhile.
    for (const auto& [id, consumer] : record.consumers) {
      if (consumer.edit == record.edits && consumer.cursor) before.erase(paths_.cursor(id));
    }
    if (!zk_.Commit(Changes(stored, before, Render(record)))) return;
  }
  FailOnConflicts(paths_);
}

}  // namespace millrace::coordinator
