#include "server/config/locations.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "net/address.h"
#include "server/config/configuration.h"
#include "server/config/reloading.h"

namespace millrace::config {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  if (!EqualsIgnoringCase(text.substr(0, prefix.size()), prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

TlsSettings ParseUrlOptions(std::string_view query) {
  TlsSettings tls;
  std::optional<TlsMode> mode;
  for (std::string_view option : SplitList(query, '&')) {
    if (ConsumePrefix(option, "ssl-mode=")) {
      mode = ParseTlsMode(PercentDecode(option));
    } else if (ConsumePrefix(option, "ssl-ca=")) {
      tls.trusted_certificates = TrustStoreFile(PercentDecode(option), "");
    } else {
      Fail(ErrorKind::kInvalid, "the only options of a source URL are ssl-mode= and ssl-ca=");
    }
  }
  tls.mode =
      mode.value_or(tls.trusted_certificates.empty() ? TlsMode::kPreferred : TlsMode::kVerifyCa);
  return tls;
}

using JdbcOptions = std::map<std::string, std::string>;  // Names are in lower case.

// Connector/J 5 has three switches where later ones have sslMode.
TlsMode JdbcTlsMode(JdbcOptions& options) {
  if (!options["sslmode"].empty()) return ParseTlsMode(options["sslmode"]);
  const auto is = [&](const char* name, const char* value) {
    return EqualsIgnoringCase(options[name], value);
  };
  if (is("usessl", "false") || is("usessl", "no")) return TlsMode::kDisabled;
  const auto is_on = [&](const char* name) { return is(name, "true") || is(name, "yes"); };
  if (is_on("verifyservercertificate")) return TlsMode::kVerifyCa;
  return is_on("requiressl") || is_on("usessl") ? TlsMode::kRequired : TlsMode::kPreferred;
}

TlsSettings JdbcTls(const std::filesystem::path& folder, JdbcOptions& options) {
  TlsSettings tls{.mode = JdbcTlsMode(options)};
  if (const std::string& url = options["trustcertificatekeystoreurl"]; !url.empty()) {
    tls.trusted_certificates =
        TrustStoreFile(ResolveFileUrl(folder, url), options["trustcertificatekeystorepassword"]);
  }
  if (const std::string& url = options["clientcertificatekeystoreurl"]; !url.empty()) {
    tls.identity =
        KeyStoreFile(ResolveFileUrl(folder, url), options["clientcertificatekeystorepassword"]);
  }
  return tls;
}

}  // namespace

std::string PercentDecode(std::string_view text) {
  std::string plain;
  for (size_t at = text.find('%'); at != kNone; at = text.find('%')) {
    const std::optional<std::string> byte = FromHex(text.substr(at + 1, 2));
    if (!byte || byte->size() != 1 || byte->front() == '\0') {
      Fail(ErrorKind::kInvalid, "a % in a URL must start an escape; write %25 for the sign itself");
    }
    plain.append(text.substr(0, at)).append(*byte);
    text.remove_prefix(at + 3);
  }
  return plain.append(text);
}

std::filesystem::path ResolvePath(const std::filesystem::path& folder, std::string_view path) {
  const std::string normal = std::filesystem::path(path).lexically_normal().string();
  std::filesystem::path resolved = folder / ".." / "bin" / normal;
  if (normal == "../conf") resolved = folder;
  if (normal.starts_with("../conf/")) resolved = folder / normal.substr(normal.find('/', 3) + 1);
  resolved = resolved.lexically_normal();
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

std::filesystem::path ResolveFileUrl(const std::filesystem::path& folder, std::string_view url) {
  if (ConsumePrefix(url, "classpath:")) return folder / std::filesystem::path(url).relative_path();
  if (ConsumePrefix(url, "file:")) {
    if (url.starts_with("//localhost/")) ConsumePrefix(url, "//localhost");
    if (url.starts_with("///")) ConsumePrefix(url, "//");
    if (!url.starts_with("//")) return ResolvePath(folder, PercentDecode(url));
  } else if (url.find("://") == kNone) {
    return ResolvePath(folder, url);
  }
  Fail(ErrorKind::kInvalid, "it must name a local file, as a path or as file:/path");
}

void ParseAddress(std::string_view address, MysqlSettings& source) {
  const size_t colon = address.ends_with(']') ? kNone : address.rfind(':');
  const std::string_view host = net::WithoutBrackets(Trim(address.substr(0, colon)));
  const std::optional<uint16_t> port =
      colon == kNone ? source.port : ParseNumber<uint16_t>(Trim(address.substr(colon + 1)));
  if (host.empty() || host.ends_with(':') || host.find_first_of("/@,;#\"'[] \t") != kNone ||
      port.value_or(0) == 0) {
    Fail(ErrorKind::kInvalid,
         "the address must be one host:port or [IPv6]:port, with a port from 1 to 65535");
  }
  source.host = host;
  source.port = *port;
}

TlsMode ParseTlsMode(std::string_view name) {
  constexpr std::array kNames = {"DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA",
                                 "VERIFY_IDENTITY"};
  for (size_t mode = 0; mode < kNames.size(); ++mode) {
    if (EqualsIgnoringCase(name, kNames[mode])) return static_cast<TlsMode>(mode);
  }
  Fail(ErrorKind::kInvalid,
       "the TLS mode must be one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA, VERIFY_IDENTITY");
}

TlsMode DefaultTlsMode(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  const bool is_loopback =
      EqualsIgnoringCase(host, "localhost") ||
      (::inet_pton(AF_INET, host.c_str(), &v4) == 1 && host.starts_with("127.")) ||
      (::inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
  return is_loopback ? TlsMode::kDisabled : TlsMode::kPreferred;
}

SharedHistorySettings ParseJdbcUrl(const std::filesystem::path& folder, std::string_view url) {
  const bool has_scheme =
      ConsumePrefix(url, "jdbc:mysql://") || ConsumePrefix(url, "jdbc:mariadb://");
  const std::string_view location = url.substr(0, url.find('?'));
  const size_t slash = location.find('/');
  if (!has_scheme || slash == kNone || slash + 1 == location.size()) {
    Fail(ErrorKind::kInvalid,
         "it must be jdbc:mysql://host:port/database, or an H2 URL for the embedded store");
  }
  JdbcOptions options;
  for (std::string_view option :
       SplitList(url.substr(std::min(location.size() + 1, url.size())), '&')) {
    ConsumePrefix(option, "amp;");  // Copied from an XML file.
    const size_t equals = option.find('=');
    if (equals == kNone) continue;
    options[ToLower(Trim(option.substr(0, equals)))] =
        PercentDecode(Trim(option.substr(equals + 1)));
  }
  SharedHistorySettings shared{.server = {.user = options["user"],
                                          .password = options["password"],
                                          .tls = JdbcTls(folder, options)},
                               .database = PercentDecode(location.substr(slash + 1))};
  ParseAddress(location.substr(0, slash), shared.server);
  return shared;
}

MysqlSettings ParseSourceUrl(std::string_view url) {
  url = Trim(url);
  const bool has_scheme = ConsumePrefix(url, "mysql://");
  const std::string_view authority = url.substr(0, url.find_first_of("/?"));
  std::string_view rest = url.substr(authority.size());
  const size_t at_sign = authority.rfind('@');
  const std::string_view account = authority.substr(0, at_sign);
  const std::string_view user = account.substr(0, account.find(':'));
  ConsumePrefix(rest, "/");
  // A later @ means that an unescaped / or ? has cut the password, which would pass for a host.
  if (!has_scheme || at_sign == kNone || user.empty() || rest.find('@') != kNone ||
      !(rest.empty() || ConsumePrefix(rest, "?"))) {
    Fail(ErrorKind::kInvalid,
         "a server's URL must be mysql://user[:password]@host[:port][?ssl-mode=MODE&ssl-ca=FILE], "
         "with no database; within a part, write %2F for /, %3F for ? and %40 for @");
  }
  MysqlSettings source;
  source.user = PercentDecode(user);
  source.password = PercentDecode(account.substr(std::min(user.size() + 1, account.size())));
  ParseAddress(authority.substr(at_sign + 1), source);
  source.tls = ParseUrlOptions(rest);
  return source;
}

}  // namespace millrace::config
