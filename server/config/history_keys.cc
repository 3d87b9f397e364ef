#include "server/config/key_readers.h"

#include <algorithm>

#include "server/config/locations.h"
#include "server/config/reloading.h"

namespace millrace::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFileName = "schema-history.db";
constexpr std::string_view kH2 = "jdbc:h2:";
constexpr int64_t kMostHours = 1'000'000;

fs::path FolderOfH2(ValueReader& reader, const Value& url, const fs::path& folder,
                    const fs::path& data_folder) {
  std::string path = url.text.substr(kH2.size(), url.text.find(';') - kH2.size());
  if (path.starts_with("file:")) path.erase(0, path.find(':') + 1);
  if (path.empty() || path.starts_with('~') || path.find(':') < path.find('/')) {
    reader.Warn(url, "it names no plain path, so the schema history is kept beside meta.dat");
    return data_folder;
  }
  return ResolvePath(folder, fs::path(path).parent_path().string());
}

SharedHistorySettings ReadShared(ValueReader& reader, const Value& url, const fs::path& folder) {
  SharedHistorySettings shared =
      url.As([&](const std::string& text) { return ParseJdbcUrl(folder, text); });
  if (shared.server.user.empty()) {
    const Value user = reader.Read("canal.instance.tsdb.dbUsername");
    if (user.text.empty()) user.Refuse("a schema history in MySQL needs an account");
    shared.server.user = user.text;
  }
  if (const Value file = reader.Read("millrace.instance.tsdb.dbPasswordFile"); !file.text.empty()) {
    shared.server.password =
        file.As([&](const std::string& path) { return PasswordFile(ResolvePath(folder, path)); });
  } else if (shared.server.password.empty()) {
    shared.server.password = reader.Read("canal.instance.tsdb.dbPassword").text;
  }
  return shared;
}

}  // namespace

HistorySettings ReadHistorySettings(ValueReader& reader, const fs::path& folder,
                                    const fs::path& data_folder) {
  HistorySettings settings{
      .file = data_folder / kFileName,
      .prune_period = std::chrono::hours(std::max<int64_t>(
          0, reader.Number("canal.instance.tsdb.snapshot.interval", INT32_MIN, kMostHours))),
      .expiry =
          std::chrono::hours(reader.Number("canal.instance.tsdb.snapshot.expire", 0, kMostHours)),
      .drift_period = std::chrono::milliseconds(
          reader.Number("millrace.instance.schema.diff.period", 0, INT32_MAX))};
  const Value enabled = reader.Peek("canal.instance.tsdb.enable");
  const bool is_enabled = ToFlag(enabled, true);
  if (!is_enabled) {
    reader.Warn(enabled,
                "it has no effect: the schema history is always kept, since rows could get the "
                "wrong column names without it");
  }
  const Value url = reader.ReadOrDefault("canal.instance.tsdb.url");
  if (url.text.starts_with(kH2)) {
    settings.file = FolderOfH2(reader, url, folder, data_folder) / kFileName;
  } else if (is_enabled) {  // With the TSDB off, Canal ignores the URL too.
    settings.shared = ReadShared(reader, url, folder);
  }
  return settings;
}

}  // namespace millrace::config
