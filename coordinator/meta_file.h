#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "base/files.h"
#include "coordinator/cursor_store.h"
#include "proto/cursor_json.h"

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
class MetaFile : public CursorStore {
 public:
  MetaFile(const std::filesystem::path& folder, std::string destination, SourceAddress source);

  std::optional<DestinationRecord> Load() override;
  // Only for the holder of the FolderLock.
  bool Save(const DestinationRecord& record) override;
  bool IsAsSaved() override { return saved_ && saved_ == Stamp(); }
  void Edit(const std::function<void(DestinationRecord&)>& change) override;

  // If the file exists, gives `store` the consumers that it lacks, and sets the file aside. Where
  // both have a cursor, the file's becomes the previous one.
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
