#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "net/address.h"
#include "server/config/key_readers.h"
#include "server/config/locations.h"
#include "server/config/reloading.h"

namespace millrace::config {
namespace {

constexpr size_t kMaxDestinations = 10'000;
constexpr size_t kMaxNameBytes = 255;
constexpr std::string_view kNoAdmin =
    "canal-admin is not supported; remove this key, and take its texts over with `millrace import "
    "canal-admin`";

// `prefix` is "canal.instance.global." or that of a destination.
void CheckLayout(ValueReader& reader, const std::string& prefix) {
  const Value mode = reader.Peek(prefix + "mode");
  if (!mode.text.empty() && ToChoice(mode, mode.text, {"spring", "manager"}) != 0) {
    mode.Refuse(kNoAdmin);
  }
  const Value layout = reader.Peek(prefix + "spring.xml");
  const std::string file = layout.text.substr(layout.text.find_last_of("/:") + 1);
  if (layout.text.empty() || file == "file-instance.xml") return;
  if (file == "memory-instance.xml") {
    reader.Warn(layout, "cursors are stored all the same, so a restart skips nothing");
  } else if (file == "default-instance.xml") {
    if (reader.Peek("canal.zkServers").text.empty()) {
      layout.Refuse("it keeps the cursors in ZooKeeper; set canal.zkServers to name that");
    }
  } else if (file == "group-instance.xml") {
    layout.Refuse("group instances are not supported; give each source a destination of its own");
  } else {
    layout.Refuse("Spring files are not read; use classpath:spring/file-instance.xml");
  }
}

void RefuseWhatIsNotSupported(ValueReader& reader, ServerMode mode) {
  if (const Value admin = reader.Peek("canal.admin.manager"); !admin.text.empty()) {
    admin.Refuse(kNoAdmin);
  }
  if (const Value closed = reader.Peek("canal.withoutNetty");
      ToFlag(closed, false) && mode == ServerMode::kTcp) {
    closed.Refuse("without the client port nothing would be served; set it to false");
  }
  if (const Value semi_sync = reader.Peek("db.semi"); ToFlag(semi_sync, false)) {
    semi_sync.Refuse("semi-synchronous acknowledgements are not supported; remove this key");
  }
  CheckLayout(reader, "canal.instance.global.");
}

void ReadServerTls(ValueReader& reader, const std::filesystem::path& folder,
                   ServerSettings& settings) {
  const Value store = reader.Read("millrace.tls.keyStore");
  if (store.text.empty()) return;
  const std::string password = reader.Read("millrace.tls.keyStorePassword").text;
  const net::TlsIdentity identity = store.As([&](const std::string& url) {
    return ServerKeyStoreFile(ResolveFileUrl(folder, url), password);
  });
  const Value ports = reader.ReadOrDefault("millrace.tls.ports");
  for (const std::string_view port : SplitList(ports.text, ',')) {
    (ToChoice(ports, port, {"client", "http"}) == 0 ? settings.client_tls : settings.http_tls) =
        identity;
  }
}

// An empty hash would admit anyone.
std::string HashOf(const std::string& password) {
  if (password.empty()) Fail(ErrorKind::kInvalid, "it holds no password");
  return Sha1(Sha1(password));
}

void ReadLogin(ValueReader& reader, const std::filesystem::path& folder, ServerSettings& settings) {
  const Value user = reader.Read("canal.user");
  const Value password = reader.Read("canal.passwd");
  settings.user = user.text;
  if (const Value file = reader.Read("millrace.passwordFile"); !file.text.empty()) {
    settings.password_hash = file.As(
        [&](const std::string& path) { return PasswordFile(ResolvePath(folder, path), HashOf); });
    return;
  }
  std::string_view hex = Trim(password.text);
  if (hex.empty()) {
    if (!user.text.empty()) user.Refuse("a user needs a password; set canal.passwd too");
    return;
  }
  if (hex.starts_with('*')) hex.remove_prefix(1);  // As MySQL prints it.
  const std::string hash = FromHex(hex).value_or("");
  settings.password_hash = hash;
  if (hash.size() != 20) {
    password.Refuse(
        "it must be the 40 hex digits of SHA1(SHA1(password)), as `millrace passwd` prints them");
  }
}

// "name{1-3}" gives name1, name2 and name3. Canal drops what follows the brace.
void ExpandRange(const Value& value, std::string_view item, std::vector<std::string>& names) {
  const size_t open = item.find('{');
  if (open == std::string_view::npos) {
    names.emplace_back(item);
    return;
  }
  const size_t close = item.find('}', open);
  const std::vector<std::string_view> bounds =
      SplitList(item.substr(open + 1, close - open - 1), '-');
  const auto first = ParseNumber<uint32_t>(bounds.size() == 2 ? bounds[0] : "");
  const auto last = ParseNumber<uint32_t>(bounds.size() == 2 ? bounds[1] : "");
  if (close == std::string_view::npos || !first || !last || *first > *last) {
    value.Refuse("a range must look like name{1-3}");
  }
  const std::string stem(item.substr(0, std::min(open, kMaxNameBytes)));
  for (uint64_t number = *first; number <= *last && names.size() <= kMaxDestinations; ++number) {
    names.push_back(stem + std::to_string(number));
  }
}

}  // namespace

ServerSettings ReadServerSettings(ValueReader& reader, const std::filesystem::path& folder) {
  if (const Value mode = reader.Peek("canal.serverMode");
      EqualsIgnoringCase(mode.text, "rocketMQ")) {
    mode.Refuse("Millrace cannot publish to RocketMQ; choose another mode, or keep Canal for it");
  }
  ServerSettings settings{
      static_cast<ServerMode>(reader.Choice("canal.serverMode", NamesOf(ServerMode())))};
  RefuseWhatIsNotSupported(reader, settings.mode);
  settings.bind_address = net::WithoutBrackets(reader.Read("canal.ip").text);
  settings.port = static_cast<uint16_t>(reader.Number("canal.port", 0, UINT16_MAX));
  settings.metrics_port = static_cast<uint16_t>(
      std::max<int64_t>(0, reader.Number("canal.metrics.pull.port", INT32_MIN, UINT16_MAX)));
  ReadLogin(reader, folder, settings);
  ReadServerTls(reader, folder, settings);
  if (const Value file = reader.Read("millrace.admin.passwordFile"); !file.text.empty()) {
    settings.admin_password_hash = file.As(
        [&](const std::string& path) { return PasswordFile(ResolvePath(folder, path), HashOf); });
  }
  settings.secrets_folder = ResolvePath(folder, reader.ReadOrDefault("millrace.secrets.dir").text);
  settings.logs_json = reader.Choice("millrace.log.format", {"text", "json"}) == 1;
  settings.loopback_by_default = settings.bind_address.empty() && settings.password_hash.empty();
  if (settings.loopback_by_default) settings.bind_address = "127.0.0.1";
  settings.auto_scan = reader.Flag("canal.auto.scan");
  settings.scan_interval =
      std::chrono::seconds(reader.Number("canal.auto.scan.interval", 1, INT32_MAX));
  settings.max_connections = reader.Number("millrace.connection.limit", 1, 1'000'000);
  settings.login_timeout =
      std::chrono::milliseconds(reader.Number("millrace.login.timeout", 1, INT32_MAX));
  settings.cluster = ReadClusterSettings(reader, settings);
  return settings;
}

std::vector<std::string> ReadListedDestinations(ValueReader& reader) {
  const Value ranges = reader.Read("canal.destinations.expr");
  const Value list = ranges.text.empty() ? reader.Read("canal.destinations") : ranges;
  std::vector<std::string> names;
  for (const std::string_view item : SplitList(list.text, ',')) {
    if (ranges.text.empty()) {
      names.emplace_back(item);
    } else {
      ExpandRange(list, item, names);
    }
    if (names.size() > kMaxDestinations) list.Refuse("it names more than 10000 destinations");
  }
  Names seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  list.As([&](const std::string&) { std::ranges::for_each(names, CheckDestinationName); });
  return names;
}

bool ReadLaziness(ValueReader& reader, const std::string& destination) {
  const std::string prefix = "canal.instance." + destination + ".";
  CheckLayout(reader, prefix);
  const bool has_own = !reader.Peek(prefix + "lazy").text.empty();
  return reader.Flag(has_own ? prefix + "lazy" : "canal.instance.global.lazy");
}

void CheckDestinationName(std::string_view name) {
  // A semicolon would end the path in the H2 URL, and so move the schema history.
  const auto is_unsafe = [](unsigned char c) {
    return c < ' ' || c == 0x7f || c == '/' || c == '\\' || c == ';';
  };
  if (name.empty() || name.size() > kMaxNameBytes || name.starts_with('.') ||
      std::ranges::any_of(name, is_unsafe)) {
    Fail(ErrorKind::kInvalid,
         "a destination's name is that of one folder: 1 to 255 bytes, with no dot in front and no "
         "slash, backslash, semicolon or control character");
  }
}

}  // namespace millrace::config
