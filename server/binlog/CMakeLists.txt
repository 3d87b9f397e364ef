millrace_library(binlog millrace_rows millrace_filter millrace_config PkgConfig::DEFLATE PkgConfig::ZSTD)
