millrace_library(brokers millrace_mq PkgConfig::RDKAFKA PkgConfig::RABBITMQ)
