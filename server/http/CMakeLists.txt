millrace_library(http millrace_config prometheus-cpp::pull)
