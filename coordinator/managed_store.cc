#include "coordinator/managed_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/crypto.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "coordinator/record_json.h"
#include "coordinator/zk_paths.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {

// The members' names are the stored keys.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Revision, number, time, author, comment, properties)

namespace {

constexpr int kManagedFormat = 1;

std::string TextOf(const ManagedDefinition& definition) {
  return JsonText({{"version", kManagedFormat},
                   {"revisions", definition.revisions},
                   {"onHold", definition.is_on_hold},
                   {"removing", definition.is_being_removed}});
}

ManagedDefinition ParseManaged(const std::string& text, const std::string& place) try {
  const Json json = Json::parse(text);
  CheckFormatVersion(json, kManagedFormat);
  ManagedDefinition definition{json.at("revisions"), json.at("onHold"), json.at("removing")};
  if (definition.revisions.empty()) Fail(ErrorKind::kCorrupt, "it has no revision");
  return definition;
} catch (const std::exception& failure) {
  FailToRead(failure, place, "Restore it, or delete it and create the destination again");
}

std::string IndexPath() { return std::string(kManagedFolder) + "/destinations"; }

ManagedStore::Versions ParseIndex(const Znode& node) try {
  return Json::parse(node.data);
} catch (const std::exception& failure) {
  FailToRead(failure, IndexPath(), "Delete it, and the running nodes write it again");
}

Op Put(const std::string& path, const std::optional<Znode>& node, std::string text) {
  return node ? Op{Op::Kind::kSet, path, std::move(text), node->version}
              : Op{Op::Kind::kCreate, path, std::move(text)};
}

}  // namespace

void ManagedDefinition::Add(Revision revision) {
  constexpr size_t kMostKept = 100;
  constexpr size_t kMostBytes = size_t{512} * 1024;
  revision.number = revisions.empty() ? 1 : current().number + 1;
  revisions.push_back(std::move(revision));
  while (revisions.size() > kMostKept ||
         (revisions.size() > 1 && TextOf(*this).size() > kMostBytes))
    revisions.erase(revisions.begin());
}

std::optional<ManagedStore::Versions> FileManagedStore::List() {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_time_type changed = fs::last_write_time(folder_, error);
  if (error == std::errc::no_such_file_or_directory) return std::nullopt;
  if (!error && changed == listed_time_) return listed_;
  Versions versions;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end;
       entry.increment(error)) {
    struct stat file{};
    if (entry->path().extension() != ".json" || ::stat(entry->path().c_str(), &file) != 0) continue;
    versions[entry->path().stem()] = fmt::format("{} {} {} {}", file.st_ino, file.st_size,
                                                 file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  }
  if (error) Fail(ErrorKind::kUnavailable, "cannot read {}: {}", folder_.string(), error.message());
  // A further change could still get the same time, since file systems round it.
  const bool is_settled = fs::file_time_type::clock::now() - changed > std::chrono::seconds(2);
  listed_time_ = is_settled ? std::optional(changed) : std::nullopt;
  return listed_ = std::move(versions);
}

std::optional<ManagedDefinition> FileManagedStore::Load(const std::string& name) {
  const std::filesystem::path path = PathOf(name);
  std::error_code error;  // Any other is reported by ReadFile.
  if (!std::filesystem::exists(path, error) && (!error || error == std::errc::filename_too_long))
    return std::nullopt;
  return ParseManaged(ReadFile(path), path.string());
}

void FileManagedStore::Edit(const std::string& name, const Change& change) {
  CreateFolder(folder_);
  const FileDescriptor lock = OpenFile(folder_ / "lock", O_RDWR | O_CREAT);
  if (::flock(lock.get(), LOCK_EX) != 0) FailOnFile("lock", folder_);
  const std::optional<ManagedDefinition> before = Load(name);
  std::optional<ManagedDefinition> after = before;
  change(after);
  if (after == before) return;
  if (after) return ReplaceFile(PathOf(name), TextOf(*after));
  if (::unlink(PathOf(name).c_str()) != 0) FailOnFile("delete", PathOf(name));
}

void FileManagedStore::MoveInto(ManagedStore& store) {
  for (const auto& [name, version] : List().value_or(Versions())) {
    store.Edit(name, [own = Load(name)](std::optional<ManagedDefinition>& stored) {
      if (!stored) stored = own;
    });
    const std::string path = PathOf(name);
    if (::rename(path.c_str(), (path + ".adopted").c_str()) != 0) FailOnFile("rename", path);
  }
}

std::optional<ManagedStore::Versions> ZkManagedStore::List() {
  const std::optional<Znode> index = zk_.Get(IndexPath(), Watch::kYes);
  return index ? std::optional(ParseIndex(*index)) : std::nullopt;
}

std::optional<ManagedDefinition> ZkManagedStore::Load(const std::string& name) {
  const std::string path = ZkPaths(name).managed();
  const std::optional<Znode> node = zk_.Get(path, Watch::kNo);
  return node ? std::optional(ParseManaged(node->data, path)) : std::nullopt;
}

// The index changes in the same write, so that one watch shows a node every change. The loop ends,
// because each conflict means that another write has succeeded.
void ZkManagedStore::Edit(const std::string& name, const Change& change) {
  constexpr size_t kVersionBytes = 6;
  const ZkPaths paths(name);
  while (true) {
    const std::optional<Znode> index = zk_.Get(IndexPath(), Watch::kNo);
    const std::optional<Znode> node = zk_.Get(paths.managed(), Watch::kNo);
    std::optional<ManagedDefinition> definition;
    if (node) definition = ParseManaged(node->data, paths.managed());
    change(definition);
    const Versions listed = index ? ParseIndex(*index) : Versions();
    Versions versions = listed;
    std::vector<Op> ops;
    if (definition) {
      std::string text = TextOf(*definition);
      versions[name] = ToHex(Sha256(text).substr(0, kVersionBytes));
      if (!node) paths.Create(zk_);
      ops.push_back(Put(paths.managed(), node, std::move(text)));
    } else {
      versions.erase(name);
      if (node) ops.push_back({Op::Kind::kDelete, paths.managed(), "", node->version});
    }
    if (versions == listed && definition.has_value() == node.has_value()) return;
    if (!index) CreatePath(zk_, kManagedFolder);
    ops.push_back(Put(IndexPath(), index, JsonText(versions)));
    if (!zk_.Commit(ops)) return;
  }
}

}  // namespace millrace::coordinator
