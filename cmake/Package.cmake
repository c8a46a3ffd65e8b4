# Installs the library, its headers and the cubist command for find_package, and packs them with CPack.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(cubist_config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cubist)
get_target_property(cubist_kind cubist TYPE)

install(TARGETS cubist EXPORT cubist-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/cubist TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(TARGET cubist_tool)
  file(RELATIVE_PATH cubist_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET cubist_tool APPEND PROPERTY INSTALL_RPATH $ORIGIN/${cubist_libraries})
  install(TARGETS cubist_tool)
endif()

configure_file(cmake/cubist-config.cmake.in cubist-config.cmake @ONLY)
write_basic_package_version_file(cubist-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT cubist-targets NAMESPACE cubist:: DESTINATION ${cubist_config_folder})
install(FILES ${PROJECT_BINARY_DIR}/cubist-config.cmake ${PROJECT_BINARY_DIR}/cubist-config-version.cmake
        DESTINATION ${cubist_config_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} cubist library /)
  set(CPACK_PACKAGE_CONTACT "The cubist authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdlpack-dev, libfmt-dev, libtbb-dev, libxxhash-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libllvm19 | libllvm16, libvulkan1")
  include(CPack)
endif()
