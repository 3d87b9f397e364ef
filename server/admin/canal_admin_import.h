#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "server/admin/canal_admin_client.h"
#include "server/admin/canal_admin_keys.h"
#include "server/admin/stores.h"

namespace millrace::admin {

// This header turns the instances of canal-admin into destinations that the admin API owns.

struct ImportRequest {
  CanalAdminLogin login;
  std::string group;                   // Its name or handle. May be empty if there is only one.
  std::vector<std::string> instances;  // Empty means all.
  std::filesystem::path local_file;    // Optional. Its keys win over both texts.
  std::filesystem::path conf_folder;
  // Loads that folder again, with another millrace.secrets.dir.
  std::function<config::Configuration(const std::filesystem::path&)> load_with_secrets;
  std::string author;
  bool pauses_all = false;
  bool is_dry_run = false;
};

struct ImportedInstance {
  enum class Outcome { kCreated, kExists, kFailed };  // A dry run gives the one that it expects.

  std::string name;
  Outcome outcome = Outcome::kFailed;
  std::string problem;
  bool is_paused = false;
  TranslatedInstance translated;
};

// Calls `report` for each instance, and returns the keys that it has left out of the server's text.
// It never changes a destination or a secret that exists, so it can be run again. An instance that
// fails its checks leaves nothing behind, and does not stop the others. It throws as
// CanalAdminClient does, kInvalid for a bad request, and kUnavailable if a store is out of reach.
OmittedKeys ImportFromCanalAdmin(Stores& stores, const ImportRequest& request,
                                 const std::function<void(const ImportedInstance&)>& report);

}  // namespace millrace::admin
