#include "server/output/pulsar/pulsar_settings.h"

#include <algorithm>

#include "base/text.h"

namespace millrace::output::pulsar {
namespace {

constexpr std::string_view kPlainScheme = "pulsar://";
constexpr std::string_view kTlsScheme = "pulsar+ssl://";
constexpr std::string_view kStoredScheme = "persistent://";
// A broker's usual maxMessageSize, less room for the metadata.
constexpr size_t kUsualLimit = size_t{5} * 1024 * 1024 - 1024;

std::string WithoutEndSlash(std::string_view text) {
  return std::string(text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0)));
}

}  // namespace

std::vector<Address> ParseServiceUrl(std::string_view url) {
  const bool has_tls = url.starts_with(kTlsScheme);
  if (!has_tls && !url.starts_with(kPlainScheme))
    Fail(ErrorKind::kInvalid, "the URL must start with {} or {}", kPlainScheme, kTlsScheme);
  std::string hosts = WithoutEndSlash(url.substr((has_tls ? kTlsScheme : kPlainScheme).size()));
  std::ranges::replace(hosts, ';', ',');
  std::vector<Address> addresses;
  for (const std::string_view host : SplitList(hosts, ',')) {
    const std::optional<Address> address = Address::Parse(host, has_tls ? 6651 : 6650);
    if (!address || address->host.find_first_of("/@ ") != std::string::npos)
      Fail(ErrorKind::kInvalid, "each broker must be host or host:port");
    addresses.push_back(*address);
  }
  if (addresses.empty()) Fail(ErrorKind::kInvalid, "the URL names no broker");
  return addresses;
}

Settings::Settings(const config::BrokerKeys& keys)
    : services(keys["pulsarmq.serverUrl"].As(ParseServiceUrl)),
      tls{.mode = keys["pulsarmq.serverUrl"].text.starts_with(kTlsScheme)
                      ? net::TlsMode::kVerifyIdentity
                      : net::TlsMode::kDisabled,
          .trusted_certificates = keys.trusted_certificates},
      token(keys["pulsarmq.roleToken"].text),
      listener(keys["pulsarmq.listenerName"].text),
      admin_url(WithoutEndSlash(keys["pulsarmq.adminServerUrl"].text)),
      limits(ConfiguredLimit(keys, kUsualLimit)) {
  if (std::ranges::any_of(token, [](unsigned char letter) { return letter <= ' '; }))
    Fail(ErrorKind::kInvalid, "pulsarmq.roleToken holds a blank or a control character");
  if (!admin_url.empty() && !admin_url.starts_with("http://") && !admin_url.starts_with("https://"))
    keys["pulsarmq.adminServerUrl"].Refuse("the URL must start with http:// or https://");
  if (const config::Value tenant = keys["pulsarmq.topicTenantPrefix"]; !tenant.text.empty()) {
    prefix = WithoutEndSlash(tenant.text) + "/";
    tenant.As([this](const std::string&) { return PathOf("topic"); });
  }
  if (const config::Value chunking = keys["pulsarmq.enableChunking"]; ToFlag(chunking, false)) {
    chunking.Refuse(
        "chunking is not supported; large events are split by rows, and for a large row raise the "
        "broker's maxMessageSize and millrace.mq.message.limit");
  }
  if (const config::Value name = keys["pulsarmq.compressionType"]; !name.text.empty()) {
    codec =
        static_cast<Codec>(ToChoice(name, name.text, {"none", "lz4", "zlib", "zstd", "snappy"}));
  }
}

std::string Settings::PathOf(std::string_view topic) const {
  std::string path = prefix + std::string(topic);
  if (path.find('/') == path.npos) path.insert(0, "public/default/");
  if (path.starts_with(kStoredScheme)) path.erase(0, kStoredScheme.size());
  if (std::ranges::count(path, '/') != 2 || path.find("//") != path.npos || path.starts_with('/') ||
      path.ends_with('/')) {
    Fail(ErrorKind::kInvalid, "'{}{}' is not a persistent topic, as tenant/namespace/name is",
         prefix, topic);
  }
  return path;
}

}  // namespace millrace::output::pulsar
