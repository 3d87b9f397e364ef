#include "coordinator/status_file.h"

#include <fstream>
#include <sstream>

#include "coordinator/meta_file.h"

namespace millrace::coordinator {

bool WriteStatusFile(const std::filesystem::path& folder, const LeaderStatus& status) {
  const std::filesystem::path draft = folder / "status.draft";
  std::error_code error;
  if (!(std::ofstream(draft) << status.ToText() << std::flush)) return false;
  std::filesystem::rename(draft, folder / kStatusFileName, error);
  return !error;
}

std::optional<LeaderStatus> ReadStatusFile(const std::filesystem::path& folder) {
  if (!FolderLock::IsHeld(folder)) return std::nullopt;
  std::ostringstream text;
  text << std::ifstream(folder / kStatusFileName).rdbuf();
  return LeaderStatus::Parse(text.str());
}

}  // namespace millrace::coordinator
