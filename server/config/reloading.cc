#include "server/config/reloading.h"

#include <spdlog/spdlog.h>

#include <cstdlib>
#include <memory>

#include "base/crypto.h"
#include "base/error.h"
#include "base/mutex.h"
#include "net/tls_filter.h"
#include "server/config/configuration.h"
#include "server/config/key_store.h"
#include "server/config/properties.h"

namespace millrace::config {
namespace {

template <typename T>
class WatchedFile {
 public:
  WatchedFile(std::filesystem::path path, std::function<T()> read)
      : path_(std::move(path)), read_(std::move(read)), digest_(Digest()), value_(read_()) {}

  // Opening a key store is slow by design, so that is done only when the content has changed.
  T Get() {
    const MutexLock lock(mutex_);
    try {
      if (std::string digest = Digest(); digest != digest_) {
        value_ = read_();
        digest_ = std::move(digest);
        spdlog::info("{} has changed, and counts for new connections", path_.string());
      }
      failure_.clear();
    } catch (const Error& error) {
      if (std::exchange(failure_, error.what()) != error.what()) {
        spdlog::warn("goes on with what {} held before: {}", path_.string(), error.what());
      }
    }
    return value_;
  }

 private:
  std::string Digest() const { return Sha256(ReadSmallFile(path_)); }

  const std::filesystem::path path_;
  const std::function<T()> read_;
  Mutex mutex_;
  // Taken before the value is read, so that no change is missed.
  std::string digest_ GUARDED_BY(mutex_);
  T value_ GUARDED_BY(mutex_);
  std::string failure_ GUARDED_BY(mutex_);
};

template <typename T>
net::Reloadable<T> Watch(const std::filesystem::path& path, const std::function<T()>& read) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return read();
  const auto file = std::make_shared<WatchedFile<T>>(path, read);
  return {path.string(), [file] { return file->Get(); }};
}

}  // namespace

net::Reloadable<std::string> PasswordFile(const std::filesystem::path& path,
                                          const std::function<std::string(std::string)>& convert) {
  // A file is empty for a moment while it is rewritten, and for longer if that fails.
  return Watch<std::string>(path, [path, convert, had_one = false]() mutable {
    std::string password = PasswordIn(ReadSmallFile(path), path.string());
    if (had_one && password.empty()) Fail(ErrorKind::kInvalid, "it is empty now");
    had_one = !password.empty();
    return convert(std::move(password));
  });
}

net::Reloadable<std::string> TrustStoreFile(const std::filesystem::path& path,
                                            const std::string& password) {
  return Watch<std::string>(path, [path, password] { return ReadTrustStore(path, password); });
}

net::TlsIdentity KeyStoreFile(const std::filesystem::path& path, const std::string& password) {
  return Watch<net::KeyAndCertificates>(
      path, [path, password] { return ReadClientStore(path, password); });
}

net::TlsIdentity ServerKeyStoreFile(const std::filesystem::path& path,
                                    const std::string& password) {
  return Watch<net::KeyAndCertificates>(path, [path, password] {
    net::KeyAndCertificates identity = ReadClientStore(path, password);
    const net::TlsContext usable(identity);
    return identity;
  });
}

net::Reloadable<std::string> PasswordFrom(const std::filesystem::path& file, const char* variable) {
  if (!file.empty()) return PasswordFile(file);
  const char* password = std::getenv(variable);
  return password != nullptr ? password : "";
}

}  // namespace millrace::config
