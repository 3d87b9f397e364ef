millrace_library(filter millrace_proto PkgConfig::PCRE2)
