millrace_library(config millrace_coordinator millrace_net spdlog::spdlog)
