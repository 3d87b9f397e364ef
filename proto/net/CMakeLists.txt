millrace_library(net millrace_proto OpenSSL::SSL Threads::Threads)
