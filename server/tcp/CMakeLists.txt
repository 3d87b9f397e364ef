millrace_library(tcp millrace_net millrace_rows millrace_packet_pb Boost::headers Threads::Threads)
