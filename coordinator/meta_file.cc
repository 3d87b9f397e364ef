#include "coordinator/meta_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "proto/error.h"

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
    if (ours.contains("start")) record.start = CursorFromJson(ours.at("start"));
  }
  for (const Json& client : json.at("clientDatas").get_ref<const Json::array_t&>()) {
    const Json& identity = client.at("clientIdentity");
    ConsumerRecord& consumer = record.consumers[identity.at("clientId")];
    consumer.filter = identity.value("filter", "");
    if (client.contains("millrace")) consumer.subscribed = client.at("millrace").at("subscribed");
    if (client.contains("cursor")) consumer.cursor = CursorFromJson(client.at("cursor"));
  }
  return record;
}

}  // namespace

FolderLock::FolderLock(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    Fail(ErrorKind::kUnavailable, "cannot create {}: {}", folder.string(), error.message());
  }
  file_ = OpenFile(folder / "meta.lock", O_RDWR | O_CREAT);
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

std::optional<DestinationRecord> MetaFile::Load() const {
  std::error_code unreadable;  // Reported by ReadFile.
  const auto status = std::filesystem::symlink_status(path_, unreadable);
  if (status.type() == std::filesystem::file_type::not_found) return std::nullopt;
  const std::string text = ReadFile(path_);
  try {
    if (text.empty()) Fail(ErrorKind::kCorrupt, "it is empty");
    return RecordFromJson(Json::parse(text), destination_);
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

void MetaFile::Save(const DestinationRecord& record) const {
  Json ours = {{"version", kMetaFormat}, {"term", record.term}, {"timeZone", record.time_zone}};
  if (record.start) ours["start"] = ToJson(*record.start, source_);
  Json clients = Json::array();
  for (const auto& [id, consumer] : record.consumers) {
    Json client = {{"clientIdentity",
                    {{"clientId", id}, {"destination", destination_}, {"filter", consumer.filter}}},
                   {"millrace", {{"subscribed", consumer.subscribed}}}};
    if (consumer.cursor) client["cursor"] = ToJson(*consumer.cursor, source_);
    clients.push_back(std::move(client));
  }
  const Json json = {{"clientDatas", clients}, {"destination", destination_}, {"millrace", ours}};
  ReplaceFile(path_, json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace millrace::coordinator
