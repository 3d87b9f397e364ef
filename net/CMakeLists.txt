millrace_library(net millrace_base OpenSSL::SSL)
