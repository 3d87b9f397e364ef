#include "server/output/rabbitmq/rabbit_settings.h"

#include <amqp.h>

namespace millrace::output::rabbit {
namespace {

Settings ReadAddress(const config::Value& address) {
  const bool is_uri = address.text.find("://") != std::string::npos;
  std::string uri = is_uri ? address.text : "amqp://" + address.text;
  amqp_connection_info parts{};
  if (address.text.empty() || (!is_uri && address.text.find_first_of("@/") != std::string::npos) ||
      amqp_parse_url(uri.data(), &parts) != AMQP_STATUS_OK || parts.port == 0 ||
      std::string_view(parts.host).find_first_of(",; ") != std::string::npos) {
    // A URI that is malformed may have its password anywhere.
    Fail(ErrorKind::kInvalid,
         "{} ({}): give one host, host:port, or amqp:// or amqps:// URI without options",
         address.key, address.origin);
  }
  return {.host = parts.host,
          .port = static_cast<uint16_t>(parts.port),
          .tls = {.mode = parts.ssl != 0 ? net::TlsMode::kVerifyIdentity : net::TlsMode::kDisabled},
          .virtual_host = *parts.vhost != '\0' ? parts.vhost : "/",
          .user = parts.user,
          .password = parts.password};
}

}  // namespace

Settings ReadSettings(const config::BrokerKeys& keys) {
  if (const config::Value uid = keys["canal.aliyun.uid"]; !uid.text.empty()) {
    uid.Refuse(
        "Alibaba Cloud's signed login is not supported; remove this key, and set "
        "rabbitmq.username and rabbitmq.password");
  }
  Settings settings = ReadAddress(keys["rabbitmq.host"]);
  settings.tls.trusted_certificates = keys.trusted_certificates;
  if (settings.tls.mode == net::TlsMode::kDisabled && !keys.trusted_certificates.empty())
    keys["millrace.mq.trustStore"].Refuse("TLS needs an amqps:// URI in rabbitmq.host");
  const auto take = [&](const char* key, std::string& setting, size_t longest = kLongestName) {
    const config::Value value = keys[key];
    if (value.text.size() > longest) value.Refuse(fmt::format("it is over {} bytes", longest));
    if (!value.text.empty()) setting = value.text;
  };
  take("rabbitmq.virtual.host", settings.virtual_host);
  take("rabbitmq.username", settings.user);
  take("rabbitmq.password", settings.password, std::string::npos);
  take("rabbitmq.exchange", settings.exchange);
  take("rabbitmq.queue", settings.queue);
  take("rabbitmq.deliveryMode", settings.exchange_type);
  take("rabbitmq.routingKey", settings.binding_key);
  return settings;
}

}  // namespace millrace::output::rabbit
