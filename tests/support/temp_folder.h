#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/files.h"

namespace millrace::testing {

// A new folder that is removed with this object.
class TempFolder {
 public:
  TempFolder() {
    std::string name = std::filesystem::temp_directory_path() / "millrace-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) FailOnFile("create", name);
    path_ = name;
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace millrace::testing
