#pragma once

#include <filesystem>
#include <optional>

#include "coordinator/status.h"

// A single node has no ZooKeeper to publish a destination's status in, so it keeps that in a file
// of the destination's data folder.
namespace millrace::coordinator {

inline constexpr const char* kStatusFileName = "status.json";

// It does not wait for the disk, and a failure leaves the old status. False then.
bool WriteStatusFile(const std::filesystem::path& folder, const LeaderStatus& status);

// Gives nothing unless a server runs the destination.
std::optional<LeaderStatus> ReadStatusFile(const std::filesystem::path& folder);

}  // namespace millrace::coordinator
