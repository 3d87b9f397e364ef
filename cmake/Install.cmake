include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS millrace COMPONENT server)
install(FILES LICENSE TYPE DOC COMPONENT licence)

# The client library, as the CMake package `millrace` with the target millrace::client.
set(include_folder ${CMAKE_INSTALL_INCLUDEDIR}/millrace)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
set_target_properties(millrace_client PROPERTIES EXPORT_NAME client)
target_compile_features(millrace_client PUBLIC cxx_std_20)
install(TARGETS millrace_client millrace_coordinator millrace_net millrace_proto millrace_base
                millrace_packet_pb
        EXPORT millrace ARCHIVE COMPONENT client
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${include_folder})
foreach(header client/consumer.h client/options.h client/unit.h client/change.h client/column.h
               coordinator/ensemble.h base/error.h proto/snapshot.h proto/requests.h
               net/reloadable.h net/tls_settings.h)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION ${include_folder}/${folder} COMPONENT client)
endforeach()
install(EXPORT millrace NAMESPACE millrace:: FILE millraceTargets.cmake
        DESTINATION ${package_folder} COMPONENT client)
write_basic_package_version_file(millraceConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/millraceConfig.cmake ${PROJECT_BINARY_DIR}/millraceConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT client)

include(packaging/Debian.cmake)
