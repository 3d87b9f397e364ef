#pragma once

#include "coordinator/election.h"
#include "tests/support/fake_zk_client.h"

namespace millrace::testing {

// A node that stands for one destination's election on a FakeEnsemble.
struct Contender {
  Contender(FakeEnsemble& servers, const std::string& address,
            const std::string& destination = "example")
      : ensemble(servers), zk(servers), election(zk, destination, address) {}

  coordinator::Time Step() {
    return election.Step([this] { return status; });
  }

  // Waits for its turn at a vacant lead, and publishes its status.
  std::shared_ptr<coordinator::Term> Win() {
    const coordinator::Time deadline = ensemble.now() + FakeEnsemble::kTimeout;
    while (!election.term()) {
      if (ensemble.now() > deadline) Fail(ErrorKind::kRefused, "the lead is not vacant");
      ensemble.Advance(std::max<coordinator::Time>(Step(), std::chrono::milliseconds(1)));
    }
    Step();
    return election.term();
  }

  FakeEnsemble& ensemble;
  FakeZkClient zk;
  coordinator::Election election;
  std::string status;
};

}  // namespace millrace::testing
