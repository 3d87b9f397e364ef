#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "server/config/settings.h"
#include "server/config/value_reader.h"

// These functions turn keys into settings for Configuration, and throw kInvalid. `folder` is always
// the conf folder. Each group is in its own *_keys.cc file, and keys.cc has the keys' defaults.
namespace millrace::config {

// These take a reader of server keys.
ServerSettings ReadServerSettings(ValueReader& reader, const std::filesystem::path& folder);
// Returns nothing unless canal.zkServers is set.
std::optional<ClusterSettings> ReadClusterSettings(ValueReader& reader,
                                                   const ServerSettings& server);
// The destinations that canal.destinations or canal.destinations.expr names, each once.
std::vector<std::string> ReadListedDestinations(ValueReader& reader);
// Checks the keys canal.instance.<destination>.*, and returns whether the destination is lazy.
bool ReadLaziness(ValueReader& reader, const std::string& destination);

// These take a reader of a destination's keys. The first reads all but `lazy` and `mq`, and opens
// the password file and the key stores.
DestinationSettings ReadDestinationSettings(ValueReader& reader, const std::string& name,
                                            const std::filesystem::path& folder, bool in_cluster);
filter::FilterSettings ReadFilter(ValueReader& reader);
// Reads the data folder and the history of `settings`, which has its name.
void ReadStorage(ValueReader& reader, const std::filesystem::path& folder,
                 DestinationSettings& settings);
// Reads a list of names or patterns. It refuses typos that would silently match nothing.
Value ReadNameList(ValueReader& reader, const std::string& key);
// Reads canal.instance.tsdb.*. `data_folder` is the destination's own.
HistorySettings ReadHistorySettings(ValueReader& reader, const std::filesystem::path& folder,
                                    const std::filesystem::path& data_folder);
// `mode` must not be kTcp.
MqSettings ReadMqSettings(ValueReader& reader, ServerMode mode,
                          const std::filesystem::path& folder);

// What to do with an output whose keys are bad.
enum class BadOutputs { kRefuse, kKeepWithObstacle };
// Reads millrace.output.*. `settings` has all else.
std::map<std::string, OutputSettings> ReadOutputs(ValueReader& reader,
                                                  const DestinationSettings& settings,
                                                  const std::filesystem::path& folder,
                                                  BadOutputs bad);

void CheckOutputName(std::string_view name);

// Throws unless `name` can be the name of one folder.
void CheckDestinationName(std::string_view name);

}  // namespace millrace::config
