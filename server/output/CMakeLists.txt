millrace_library(output millrace_stream millrace_apply PkgConfig::RDKAFKA PkgConfig::RABBITMQ PkgConfig::CURL
                 PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::SNAPPY PkgConfig::ZSTD)
