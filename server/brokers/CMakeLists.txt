millrace_library(brokers millrace_mq PkgConfig::RDKAFKA PkgConfig::RABBITMQ PkgConfig::CURL
                 PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::SNAPPY PkgConfig::ZSTD)
