#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "coordinator/destination_record.h"
#include "proto/cursor_json.h"
#include "proto/files.h"

namespace millrace::coordinator {

// The sole right to write a destination's data folder. It ends with this object or its process.
class FolderLock {
 public:
  // Creates the folder if need be. Throws kUnavailable if another process holds it.
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  FileDescriptor file_;
};

// A destination's meta.dat, in the form that Canal's FileMixedMetaManager reads too.
class MetaFile {
 public:
  MetaFile(const std::filesystem::path& folder, std::string destination, SourceAddress source);

  // Nothing if there is no file. An empty or damaged file throws kCorrupt, since a fresh start
  // would skip changes.
  std::optional<DestinationRecord> Load() const;
  // Atomic and synced; only for the holder of the FolderLock. Throws kUnavailable.
  void Save(const DestinationRecord& record) const;

 private:
  std::filesystem::path path_;
  std::string destination_;
  SourceAddress source_;
};

}  // namespace millrace::coordinator
