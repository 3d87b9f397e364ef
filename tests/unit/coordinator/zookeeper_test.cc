#include "coordinator/zookeeper.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/files.h"
#include "tests/support/expect_error.h"

namespace millrace::coordinator {
namespace {

using testing::Fails;

TEST(ZooKeeper, IsNamedAsTheCauseWhileItCannotBeReached) {
  // A port that is bound, but not listened on, refuses connections, and no server can take it.
  const FileDescriptor port(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(::bind(port.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::getsockname(port.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  const std::string host = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));

  ZooKeeper zk(Ensemble::Parse(host));
  EXPECT_THAT([&] { zk.Get("/", Watch::kNo); },
              ::testing::AllOf(Fails(ErrorKind::kUnavailable, "cannot reach ZooKeeper"),
                               Fails(Cause::kZooKeeper, host)));
}

}  // namespace
}  // namespace millrace::coordinator
