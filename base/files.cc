#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "base/error.h"

namespace millrace {

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) ::close(fd_);
}

MemoryFile::MemoryFile(std::string_view content) : file_(::memfd_create("tls", MFD_CLOEXEC)) {
  if (!file_) FailOnFile("create", "a file in memory");
  WriteAll(file_, content, path());
}

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

void FailOnFile(std::string_view action, const std::filesystem::path& path) {
  const std::string reason = std::generic_category().message(errno);
  Fail(ErrorKind::kUnavailable, "cannot {} {}: {}", action, path.string(), reason);
}

FileDescriptor OpenFile(const std::filesystem::path& path, int flags, FileAccess access) {
  FileDescriptor file(
      ::open(path.c_str(), flags | O_CLOEXEC, access == FileAccess::kUsual ? 0644 : 0600));
  if (!file) FailOnFile("open", path);
  return file;
}

void WriteAll(const FileDescriptor& file, std::string_view bytes,
              const std::filesystem::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
    if (written < 0) FailOnFile("write to", path);
    bytes.remove_prefix(written);
  }
}

size_t ReadUpTo(const FileDescriptor& file, char* out, size_t size,
                const std::filesystem::path& path) {
  size_t total = 0;
  while (total < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), out + total, size - total));
    if (count < 0) FailOnFile("read", path);
    if (count == 0) break;
    total += count;
  }
  return total;
}

void CreateFolder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) Fail(ErrorKind::kUnavailable, "cannot create {}: {}", path.string(), error.message());
}

std::string ReadFile(const std::filesystem::path& path, size_t most_mib) {
  const FileDescriptor file = OpenFile(path, O_RDONLY);
  std::string content;
  std::array<char, 16384> block{};
  while (const size_t count = ReadUpTo(file, block.data(), block.size(), path)) {
    if (content.append(block.data(), count).size() > most_mib << 20)
      Fail(ErrorKind::kInvalid, "{} is larger than the limit of {} MiB", path.string(), most_mib);
  }
  return content;
}

void ReplaceFile(const std::filesystem::path& path, std::string_view content, FileAccess access) {
  // No secret's name has a tilde, so this is no other secret's file.
  const std::filesystem::path next = path.string() + (access == FileAccess::kUsual ? ".new" : "~");
  const FileDescriptor file = OpenFile(next, O_WRONLY | O_CREAT | O_TRUNC, access);
  WriteAll(file, content, next);
  if (::fsync(file.get()) != 0) FailOnFile("sync", next);
  if (::rename(next.c_str(), path.c_str()) != 0) FailOnFile("replace", path);
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  if (::fsync(OpenFile(folder, O_RDONLY | O_DIRECTORY).get()) != 0) FailOnFile("sync", folder);
}

}  // namespace millrace
