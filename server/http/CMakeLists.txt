millrace_library(http millrace_net prometheus-cpp::core)
