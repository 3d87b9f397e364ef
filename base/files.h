#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace millrace {

// Owns a file descriptor; -1 is none.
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

// These throw kUnavailable with the path and the system's reason.
[[noreturn]] void FailOnFile(std::string_view action, const std::filesystem::path& path);
FileDescriptor OpenFile(const std::filesystem::path& path, int flags);
void WriteAll(const FileDescriptor& file, std::string_view bytes,
              const std::filesystem::path& path);
// Fills `out` with up to `size` bytes; fewer only at the end of the file.
size_t ReadUpTo(const FileDescriptor& file, char* out, size_t size,
                const std::filesystem::path& path);
void CreateFolder(const std::filesystem::path& path);  // With its ancestors, if it is missing.
std::string ReadFile(const std::filesystem::path& path);

// After a crash the file holds the old or the new content, whole; after the return, the new.
void ReplaceFile(const std::filesystem::path& path, std::string_view content);

}  // namespace millrace
