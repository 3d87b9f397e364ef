millrace_library(tcp millrace_proto millrace_packet_pb Boost::headers spdlog::spdlog Threads::Threads)
