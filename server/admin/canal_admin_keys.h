#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/config/mq_settings.h"
#include "server/config/properties.h"

namespace millrace::admin {

// CanalServer is what the instances of one cluster or server of canal-admin share, and what awaits
// them here.
struct CanalServer {
  config::Properties keys;      // Its text, below the node's canal_local.properties.
  config::Properties own_keys;  // Those of Millrace's canal.properties.
  config::ServerMode own_mode = config::ServerMode::kTcp;
};

// OmittedKeys are the keys of a text that are not in a definition. Keys that are empty or have
// their default are not listed, and no secret is.
struct OmittedKeys {
  std::map<std::string, std::set<std::string>> by_reason;
  std::set<std::string> for_server_file;  // Lines that belong in canal.properties.
};

// TranslatedInstance is an instance of canal-admin as a destination of the admin API.
struct TranslatedInstance {
  std::map<std::string, std::string> properties;
  // What the properties refer to, by the name in the secrets folder: the content of each secret,
  // and the path that each file has on Canal's host.
  std::map<std::string, std::string> secrets;
  std::map<std::string, std::string> files;
  OmittedKeys omitted;
  OmittedKeys omitted_of_server;
  std::vector<std::string> notes;
};

// Throws kInvalid if Millrace's own canal.serverMode would publish where Canal did not.
void RequireFittingMode(const CanalServer& server);

// Does no I/O. In particular, a placeholder never reads this process's environment, which the text
// could then send to a host of its choice. Throws kInvalid for a text that cannot be translated.
TranslatedInstance TranslateInstance(const CanalServer& server, const std::string& name,
                                     const std::string& text);

}  // namespace millrace::admin
