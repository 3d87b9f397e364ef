millrace_library(output millrace_stream PkgConfig::RDKAFKA PkgConfig::RABBITMQ PkgConfig::CURL
                 PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::SNAPPY PkgConfig::ZSTD)
