# The .deb: the component `server`, and the service's files, which `cmake --install` leaves out.
set(from ${CMAKE_CURRENT_LIST_DIR}/debian)
set(only_packaged COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${from}/canal.properties DESTINATION /etc/millrace ${only_packaged})
install(FILES ${from}/millrace.service DESTINATION lib/systemd/system ${only_packaged})
install(FILES ${from}/sysusers.conf DESTINATION lib/sysusers.d RENAME millrace.conf ${only_packaged})
install(FILES LICENSE TYPE DOC RENAME copyright ${only_packaged})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} millrace server /
                                 ${PROJECT_BINARY_DIR} millrace debian /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Millrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MySQL binlog server that replaces Alibaba Canal")
set(CPACK_PACKAGE_DESCRIPTION "Reads MySQL's binlog and serves the changes to Canal's clients.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# systemd provides systemd-sysusers; a system without it gets the small stand-alone program.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "ca-certificates, tzdata, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${from}/conffiles ${from}/postinst ${from}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
