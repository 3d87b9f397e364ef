#include "server/config/secrets.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "server/config/properties.h"

namespace millrace::config {
namespace {

bool IsSecretName(std::string_view name) {
  constexpr size_t kMostBytes = 253;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= kMostBytes && !name.starts_with('.') &&
         std::ranges::all_of(name, is_plain);
}

}  // namespace

std::filesystem::path PathOfSecret(const std::filesystem::path& folder, std::string_view name) {
  if (!IsSecretName(name)) {
    Fail(
        ErrorKind::kInvalid,
        "a secret's name has 1 to 253 letters, digits, dots, dashes and underscores, and no dot in "
        "front");
  }
  return folder / name;
}

std::string ReadSecret(const std::filesystem::path& folder, std::string_view name) {
  const std::filesystem::path path = PathOfSecret(folder, name);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    Fail(ErrorKind::kInvalid, "this node has no secret {}; put it in {}", name, path.string());
  const std::string bytes = ReadSmallFile(path);
  if (bytes.find('\0') != std::string::npos)
    Fail(ErrorKind::kInvalid, "{} holds zero bytes, as UTF-16 does; save it as UTF-8",
         path.string());
  const std::string_view text = WithoutByteOrderMark(bytes);
  return std::string(text.substr(0, text.find_last_not_of("\r\n") + 1));
}

std::vector<std::string> ListSecrets(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;  // A folder that is missing has none.
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::error_code ignored; IsSecretName(name) && entry->is_regular_file(ignored))
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace millrace::config
