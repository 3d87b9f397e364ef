#pragma once

#include <memory>
#include <stop_token>

#include "server/config/settings.h"
#include "server/mysql/packet_channel.h"

namespace millrace::mysql {

// LogIn connects, starts TLS as the SSL mode asks, and logs in with mysql_native_password or
// caching_sha2_password. The mode PREFERRED goes on in plaintext if the server offers no TLS or the
// handshake fails twice; stricter modes never do. It throws what PacketChannel throws, or kRefused
// if the server's TLS or the account's plugin does not suit.
std::unique_ptr<PacketChannel> LogIn(const config::MysqlSettings& settings,
                                     const std::stop_token& stop);

}  // namespace millrace::mysql
