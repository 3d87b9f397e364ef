#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "base/files.h"
#include "coordinator/cursor_store.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {

// FolderLock is the exclusive right to write a destination's data folder. It lasts until this
// object is destroyed, or the process ends.
class FolderLock {
 public:
  // Creates the folder if need be. Throws kUnavailable if another process holds it.
  explicit FolderLock(const std::filesystem::path& folder);

  static bool IsHeld(const std::filesystem::path& folder);  // By any process.

 private:
  FileDescriptor file_;
};

// MetaFile is the CursorStore of a server without ZooKeeper: a destination's meta.dat, in a form
// that Canal's FileMixedMetaManager reads too. CursorStore gives the rules for threads and errors.
class MetaFile : public CursorStore {
 public:
  MetaFile(const std::filesystem::path& folder, std::string destination, SourceAddress source);

  std::optional<DestinationRecord> Load() override;
  // Only for the holder of the FolderLock.
  bool Save(const DestinationRecord& record) override;
  bool IsAsSaved() override { return saved_ && saved_ == Stamp(); }
  void Edit(const std::function<void(DestinationRecord&)>& change) override;

  // If the file exists, adds the consumers that `store` lacks, and renames the file to *.adopted.
  // Where both have a consumer, the file's cursor goes into DestinationRecord::previous.
  void MoveInto(CursorStore& store);

 private:
  using FileStamp = std::array<int64_t, 4>;

  std::optional<FileStamp> Stamp() const;
  std::filesystem::path AdoptedPath() const { return path_.string() + ".adopted"; }
  FileDescriptor LockForWriting() const;
  std::optional<std::string> ReadText() const;
  std::string ToText(const DestinationRecord& record) const;

  std::filesystem::path path_;
  std::string destination_;
  SourceAddress source_;
  std::optional<FileStamp> saved_;
};

}  // namespace millrace::coordinator
