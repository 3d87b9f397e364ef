millrace_library(source millrace_binlog millrace_config Boost::headers OpenSSL::SSL
                 Threads::Threads ${MYSQLCPPCONN_LIBRARY})
