#include "coordinator/ensemble.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace millrace::coordinator {
namespace {

std::string HostAndPort(std::string_view item) {
  const size_t colon = item.rfind(':');
  if (colon == std::string_view::npos || item.ends_with(']')) return std::string(item) + ":2181";
  if (colon == 0 || NumberOrZero<uint16_t>(item.substr(colon + 1)) == 0) {
    Fail(ErrorKind::kInvalid, "ZooKeeper is named as host:port,host:port[/chroot]");
  }
  return std::string(item);
}

std::string NormalPath(std::string_view text) {
  std::string path;
  for (const std::string_view part : SplitList(text, '/')) {
    if (part == "." || part == ".." || part.find(',') != std::string_view::npos) {
      Fail(ErrorKind::kInvalid, "the chroot is a plain path, given once after the last host");
    }
    path += "/" + std::string(part);
  }
  return path;
}

}  // namespace

Ensemble Ensemble::Parse(std::string_view text) {
  Ensemble ensemble;
  std::vector<std::string> hosts;
  for (const std::string_view group : SplitList(text, ';')) {
    const size_t slash = std::min(group.find('/'), group.size());
    for (const std::string_view item : SplitList(group.substr(0, slash), ',')) {
      hosts.push_back(HostAndPort(item));
    }
    const std::string chroot = NormalPath(group.substr(slash));
    if (chroot.empty()) continue;
    if (!ensemble.chroot.empty() && ensemble.chroot != chroot) {
      Fail(ErrorKind::kInvalid, "it names two chroots");
    }
    ensemble.chroot = chroot;
  }
  if (hosts.empty()) Fail(ErrorKind::kInvalid, "it names no ZooKeeper server");
  ensemble.hosts = Join(hosts, ",");
  return ensemble;
}

}  // namespace millrace::coordinator
