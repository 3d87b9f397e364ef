#include "server/cluster/node.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <spdlog/spdlog.h>

#include <array>

#include "base/owned.h"
#include "base/retry.h"
#include "base/threads.h"
#include "server/cluster/elected_runner.h"

namespace millrace::cluster {
namespace {

constexpr std::chrono::seconds kRegistrationLook{1};

std::string FirstOwnAddress() {
  ifaddrs* list = nullptr;
  ::getifaddrs(&list);
  const Owned<ifaddrs, ::freeifaddrs> owner(list);
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET ||
        (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
      continue;
    }
    std::array<char, INET_ADDRSTRLEN> text{};
    return ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr,
                       text.data(), text.size());
  }
  Fail(ErrorKind::kInvalid, "this machine has no IPv4 address for clients; set canal.register.ip");
}

}  // namespace

Node::Node(const config::ClusterSettings& settings, uint16_t port)
    : balance_period_(settings.balance_period),
      address_(
          fmt::format("{}:{}", settings.host.empty() ? FirstOwnAddress() : settings.host, port)),
      name_(settings.node_name.empty() ? address_ : settings.node_name),
      zk_(settings.ensemble),
      thread_(StartThread([this](const std::stop_token& stop) { Run(stop); })) {}

std::shared_ptr<destination::DestinationRunner> Node::MakeRunner(
    const config::DestinationSettings& settings) {
  auto runner = std::make_shared<ElectedRunner>(
      zk_, leases_, coordinator::Member{name_, address_, settings.revision != 0}, settings);
  const MutexLock lock(mutex_);
  runners_[settings.name] = runner;
  return runner;
}

void Node::Run(const std::stop_token& stop) {
  const auto wakeup = std::make_shared<Wakeup>();
  zk_.Listen(coordinator::kServersPath, wakeup);
  Retry log;
  bool connected = false;
  coordinator::Time balance_at = zk_.Now() + balance_period_;
  do {
    try {
      if (!connected) zk_.WaitUntilConnected(kRegistrationLook);
      coordinator::CreatePath(zk_, coordinator::kServersPath);
      coordinator::Register(zk_, std::string(coordinator::kServersPath) + "/" + address_);
      if (!std::exchange(connected, true)) {
        const coordinator::ZkSession session = zk_.session();
        spdlog::info("is the node {} in ZooKeeper session {:#x}, with a timeout of {} ms", address_,
                     session.id, session.timeout.count());
        log.Succeed();
      }
      if (balance_period_.count() > 0 && zk_.Now() >= balance_at) {
        balance_at = zk_.Now() + balance_period_;
        Balance();
      }
    } catch (const std::exception& failure) {
      connected = false;
      log.Report(KindOf(failure), failure.what());
    }
  } while (wakeup->WaitFor(stop, kRegistrationLook));
}

void Node::Balance() {
  if (zk_.Children(coordinator::kServersPath).size() < 2) return;
  const std::vector<coordinator::Lead> leads = coordinator::ReadLeads(zk_);
  const std::map<std::string, std::string> moves = coordinator::PlanBalance(leads);
  const MutexLock lock(mutex_);
  for (const coordinator::Lead& lead : leads) {
    if (lead.leader != address_ || !moves.contains(lead.destination)) continue;
    if (const auto runner = runners_[lead.destination].lock())
      runner->OfferLead(moves.at(lead.destination));
  }
}

}  // namespace millrace::cluster
