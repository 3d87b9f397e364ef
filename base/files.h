#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {

// FileDescriptor owns an open file or socket, and closes it when destroyed. -1 stands for none.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// MemoryFile is a file that exists only in memory, for as long as this object does. It passes a key
// or certificate to a library that takes only paths, without writing it to a disk. Any thread may
// read it. The constructor throws kUnavailable if the system cannot create or fill the file.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content);

  std::string path() const;  // Valid only in this process.

 private:
  FileDescriptor file_;
};

enum class FileAccess { kUsual, kOwnerOnly };  // Of a file that is created.

// The functions below throw kUnavailable, with the path and the system's reason.

[[noreturn]] void FailOnFile(std::string_view action, const std::filesystem::path& path);
FileDescriptor OpenFile(const std::filesystem::path& path, int flags,
                        FileAccess access = FileAccess::kUsual);
void WriteAll(const FileDescriptor& file, std::string_view bytes,
              const std::filesystem::path& path);
// Reads `size` bytes into `out`, or fewer if the file ends first. Returns how many it read.
size_t ReadUpTo(const FileDescriptor& file, char* out, size_t size,
                const std::filesystem::path& path);
void CreateFolder(const std::filesystem::path& path);  // Also any missing ancestors.
// Throws kInvalid if the file has more than `most_mib` MiB.
std::string ReadFile(const std::filesystem::path& path, size_t most_mib = SIZE_MAX >> 20);
// Replaces the content atomically, so a crash leaves all of the old or all of the new. The new
// content is on the disk when the call returns.
void ReplaceFile(const std::filesystem::path& path, std::string_view content,
                 FileAccess access = FileAccess::kUsual);

}  // namespace millrace
