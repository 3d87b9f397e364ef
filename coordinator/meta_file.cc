#include "coordinator/meta_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "proto/error.h"
#include "proto/position_json.h"

namespace millrace::coordinator {
namespace {

using Json = nlohmann::json;

constexpr int kMetaFormat = 1;

DestinationRecord RecordFromJson(const Json& json, const std::string& destination) {
  DestinationRecord record;
  if (const std::string owner = json.at("destination"); owner != destination) {
    Fail(ErrorKind::kCorrupt, "it belongs to the destination '{}'", owner);
  }
  if (json.contains("millrace")) {
    const Json& ours = json.at("millrace");
    CheckFormatVersion(ours, kMetaFormat);
    record.term = ours.at("term");
    record.time_zone = ours.at("timeZone");
    record.edits = ours.value("edits", uint64_t{0});
    for (const Json& old : ours.value("previous", Json::array())) {
      record.previous[old.at("clientId")] = PositionFromJson(old.at("position"));
    }
    if (ours.contains("start")) record.start = CursorFromJson(ours.at("start"));
  }
  for (const Json& client : json.at("clientDatas").get_ref<const Json::array_t&>()) {
    const Json& identity = client.at("clientIdentity");
    ConsumerRecord& consumer = record.consumers[identity.at("clientId")];
    consumer.filter = identity.value("filter", "");
    if (client.contains("millrace")) {
      consumer.subscribed = client.at("millrace").at("subscribed");
      consumer.edit = client.at("millrace").value("edit", uint64_t{0});
    }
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
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    Fail(ErrorKind::kUnavailable, "cannot create {}: {}", folder.string(), error.message());
  }
  return OpenFile(folder / name, O_RDWR | O_CREAT);
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder)
    : file_(OpenLockFile(folder, "meta.lock")) {
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno != EWOULDBLOCK) FailOnFile("lock", folder);
  Fail(ErrorKind::kUnavailable,
       "the data folder {} is in use by another process; stop that one, or give this one its own "
       "canal.file.data.dir",
       folder.string());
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

std::optional<std::string> MetaFile::ReadText() const {
  std::error_code unreadable;  // Reported by ReadFile.
  const auto status = std::filesystem::symlink_status(path_, unreadable);
  if (status.type() == std::filesystem::file_type::not_found) return std::nullopt;
  return ReadFile(path_);
}

std::optional<DestinationRecord> MetaFile::Load() {
  const std::optional<std::string> text = ReadText();
  if (!text) return std::nullopt;
  try {
    if (text->empty()) Fail(ErrorKind::kCorrupt, "it is empty");
    return RecordFromJson(Json::parse(*text), destination_);
  } catch (const std::exception& error) {
    if (const auto* ours = dynamic_cast<const Error*>(&error);
        ours != nullptr && ours->kind() == ErrorKind::kRefused) {
      Fail(ErrorKind::kRefused, "cannot use {}: {}; run the release that wrote it", path_.string(),
           error.what());
    }
    Fail(ErrorKind::kCorrupt,
         "cannot use {}: {}. Restore it from a backup, or delete it to start again from the "
         "configured position, which skips whatever lies before that",
         path_.string(), error.what());
  }
}

bool MetaFile::Save(const DestinationRecord& record) {
  const std::string text = ToText(record);
  if (ReadText() == text) return true;
  const FileDescriptor lock = LockForWriting();
  if (EditsOf(ReadText().value_or("")) > record.edits) return false;
  ReplaceFile(path_, text);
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
  Json ours = {{"version", kMetaFormat}, {"term", record.term}, {"timeZone", record.time_zone}};
  if (record.start) ours["start"] = ToJson(*record.start, source_);
  if (record.edits != 0) ours["edits"] = record.edits;
  for (const auto& [id, position] : record.previous) {
    ours["previous"].push_back({{"clientId", id}, {"position", ToJson(position)}});
  }
  Json clients = Json::array();
  for (const auto& [id, consumer] : record.consumers) {
    Json client = {{"clientIdentity",
                    {{"clientId", id}, {"destination", destination_}, {"filter", consumer.filter}}},
                   {"millrace", {{"subscribed", consumer.subscribed}}}};
    if (consumer.edit != 0) client["millrace"]["edit"] = consumer.edit;
    if (consumer.cursor) client["cursor"] = ToJson(*consumer.cursor, source_);
    clients.push_back(std::move(client));
  }
  const Json json = {{"clientDatas", clients}, {"destination", destination_}, {"millrace", ours}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace millrace::coordinator
