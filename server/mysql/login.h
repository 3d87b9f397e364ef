#pragma once

#include <memory>
#include <stop_token>

#include "server/config/settings.h"
#include "server/mysql/packet_channel.h"

namespace millrace::mysql {

// Connects, starts TLS as the mode asks, and logs in with mysql_native_password or
// caching_sha2_password. Only the mode PREFERRED ever goes on without TLS: if the server
// offers none, or the handshake fails twice.
std::unique_ptr<PacketChannel> LogIn(const config::MysqlSettings& settings,
                                     const std::stop_token& stop);

}  // namespace millrace::mysql
