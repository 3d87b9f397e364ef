#include "coordinator/meta_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"
#include "coordinator/record_json.h"

namespace millrace::coordinator {
namespace {

DestinationRecord RecordFromJson(const Json& json, const std::string& destination) {
  DestinationRecord record;
  if (const std::string owner = json.at("destination"); owner != destination) {
    Fail(ErrorKind::kCorrupt, "it belongs to the destination '{}'", owner);
  }
  if (json.contains("millrace")) {
    record = StateFromJson(json.at("millrace"));
    record.installation = json.at("millrace").value("installation", "");
    if (json.at("millrace").contains("outputs"))
      OutputsFromJson(json.at("millrace").at("outputs"), record);
  }
  for (const Json& client : json.at("clientDatas").get_ref<const Json::array_t&>()) {
    const Json& identity = client.at("clientIdentity");
    ConsumerRecord& consumer = record.consumers[identity.at("clientId")];
    if (client.contains("millrace")) consumer = SubscriptionFromJson(client.at("millrace"));
    consumer.filter = identity.value("filter", "");
    if (client.contains("cursor")) consumer.cursor = CursorFromJson(client.at("cursor"));
  }
  return record;
}

// 0 for a damaged file, which is then written over.
uint64_t EditsOf(const std::string& text) try {
  return Json::parse(text).at("millrace").at("edits");
} catch (const Json::exception&) {
  return 0;
}

FileDescriptor OpenLockFile(const std::filesystem::path& folder, const char* name) {
  CreateFolder(folder);
  return OpenFile(folder / name, O_RDWR | O_CREAT);
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder)
    : file_(OpenLockFile(folder, "meta.lock")) {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) {
    // Only this second kind of lock can be tested without taking it.
    struct flock whole{.l_type = F_WRLCK};
    if (::fcntl(file_.get(), F_OFD_SETLK, &whole) != 0 && errno != EAGAIN)
      FailOnFile("lock", folder);
    return;
  }
  if (errno != EWOULDBLOCK) FailOnFile("lock", folder);
  Fail(ErrorKind::kUnavailable,
       "the data folder {} is in use by another process; stop that one, or give this one its own "
       "canal.file.data.dir",
       folder.string());
}

bool FolderLock::IsHeld(const std::filesystem::path& folder) {
  const FileDescriptor file(::open((folder / "meta.lock").c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole{.l_type = F_WRLCK};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

MetaFile::MetaFile(const std::filesystem::path& folder, std::string destination,
                   SourceAddress source)
    : path_(folder / "meta.dat"),
      destination_(std::move(destination)),
      source_(std::move(source)) {}

FileDescriptor MetaFile::LockForWriting() const {
  FileDescriptor file = OpenLockFile(path_.parent_path(), "meta.write.lock");
  if (::flock(file.get(), LOCK_EX) != 0) FailOnFile("lock", path_);
  return file;
}

std::optional<std::string> MetaFile::ReadText() const try {
  std::error_code unreadable;  // Reported by ReadFile.
  const auto status = std::filesystem::symlink_status(path_, unreadable);
  if (status.type() == std::filesystem::file_type::not_found) return std::nullopt;
  return ReadFile(path_);
} catch (const Error& error) {
  throw Error({error.kind(), Cause::kDamaged}, error.what());
}

std::optional<DestinationRecord> MetaFile::Load() {
  const std::optional<std::string> text = ReadText();
  if (std::error_code absent; !text && std::filesystem::exists(AdoptedPath(), absent)) {
    Fail({ErrorKind::kRefused, Cause::kDamaged},
         "the cursors of {} have moved to ZooKeeper; set canal.zkServers again, or rename {} back "
         "to repeat all since the move",
         path_.string(), AdoptedPath().filename().string());
  }
  if (!text) return std::nullopt;
  try {
    if (text->empty()) Fail(ErrorKind::kCorrupt, "it is empty");
    return RecordFromJson(Json::parse(*text), destination_);
  } catch (const std::exception& failure) {
    FailToRead(failure, path_.string(),
               "Restore it from a backup, or delete it to start again from the configured "
               "position, which skips whatever lies before that");
  }
}

void MetaFile::MoveInto(CursorStore& store) {
  if (!ReadText()) return;
  const FolderLock lock(path_.parent_path());
  const DestinationRecord local = *Load();
  store.Edit([&local](DestinationRecord& record) {
    if (record.consumers.empty() && local.start) {
      record.start = local.start;
      record.installation = local.installation;
    }
    if (record.time_zone.empty() || record.consumers.empty()) record.time_zone = local.time_zone;
    record.series = std::max(record.series, local.series);
    if (!record.standby) record.standby = local.standby;
    record.accepted.Add(local.accepted);
    record.paused |= local.paused;
    record.outputs.insert(local.outputs.begin(), local.outputs.end());
    for (const auto& [name, origins] : local.masks)
      record.masks[name].insert(origins.begin(), origins.end());
    for (auto [id, consumer] : local.consumers) {
      consumer.edit = record.edits;
      if (!consumer.cursor) consumer.cursor = record.start;
      if (record.consumers.try_emplace(id, consumer).second || !consumer.cursor) continue;
      record.previous.try_emplace(id, consumer.cursor->position);
    }
  });
  if (::rename(path_.c_str(), AdoptedPath().c_str()) != 0) FailOnFile("rename", path_);
}

std::optional<MetaFile::FileStamp> MetaFile::Stamp() const {
  struct stat status{};
  if (::stat(path_.c_str(), &status) != 0) return std::nullopt;
  return FileStamp{static_cast<int64_t>(status.st_ino), status.st_size, status.st_ctim.tv_sec,
                   status.st_ctim.tv_nsec};
}

bool MetaFile::Save(const DestinationRecord& record) {
  saved_.reset();
  const std::string text = ToText(record);
  if (const std::optional<FileStamp> stamp = Stamp(); ReadText() == text) {
    saved_ = stamp;
    return true;
  }
  const FileDescriptor lock = LockForWriting();
  if (EditsOf(ReadText().value_or("")) > record.edits) return false;
  ReplaceFile(path_, text);
  saved_ = Stamp();
  return true;
}

void MetaFile::Edit(const std::function<void(DestinationRecord&)>& change) {
  const FileDescriptor lock = LockForWriting();
  DestinationRecord record = Load().value_or(DestinationRecord());
  ++record.edits;
  change(record);
  ReplaceFile(path_, ToText(record));
}

std::string MetaFile::ToText(const DestinationRecord& record) const {
  const SourceAddress source = record.standby.value_or(source_);
  Json clients = Json::array();
  for (const auto& [id, consumer] : record.consumers) {
    Json client = {{"clientIdentity",
                    {{"clientId", id}, {"destination", destination_}, {"filter", consumer.filter}}},
                   {"millrace", SubscriptionToJson(consumer)}};
    if (consumer.cursor) client["cursor"] = ToJson(*consumer.cursor, source);
    clients.push_back(std::move(client));
  }
  Json state = StateToJson(record, source);
  if (!record.installation.empty()) state["installation"] = record.installation;
  if (Json outputs = OutputsToJson(record); !outputs.is_null())
    state["outputs"] = std::move(outputs);
  return JsonText({{"clientDatas", clients}, {"destination", destination_}, {"millrace", state}});
}

}  // namespace millrace::coordinator
