millrace_library(binlog millrace_rows millrace_filter PkgConfig::DEFLATE PkgConfig::ZSTD)
