# What `cmake --install` puts in a prefix. Each part finds the others by a relative path, so the
# prefix can be chosen then, and moved later.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(plugin_dir ${CMAKE_INSTALL_LIBDIR}/ebb) # api/plugin_files.c looks there
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ebb)
set(generated ${PROJECT_BINARY_DIR}/install)
get_property(backends GLOBAL PROPERTY EBB_BACKENDS)

# One run path serves the build folder and the installation. To rewrite it when installing, CMake
# would pad it with empty entries, and for those the loader searches the working directory.
set_target_properties(ebb ebb_command ${backends} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_property(TARGET ebb_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib} $ORIGIN/../lib)
if(TARGET ebb_onednn) # the link path leaves out a oneDNN that lies inside the project's folders
  cmake_path(GET DNNL_LIBRARY PARENT_PATH onednn_dir)
  if(NOT onednn_dir IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set_property(TARGET ebb_onednn APPEND PROPERTY INSTALL_RPATH "${onednn_dir}")
  endif()
endif()

install(TARGETS ebb ebb_headers EXPORT ebb-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS ebb_command)
install(TARGETS ${backends} LIBRARY DESTINATION ${plugin_dir})
install(DIRECTORY api/include/ebb TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES docs/ebb.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE TYPE DOC)
ebb_install_notices(${CMAKE_INSTALL_DOCDIR})

configure_package_config_file(cmake/ebb-config.cmake.in ${generated}/ebb-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS plugin_dir
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/ebb-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(EXPORT ebb-targets NAMESPACE ebb:: DESTINATION ${package_dir})
install(FILES ${generated}/ebb-config.cmake ${generated}/ebb-config-version.cmake
  cmake/Plugin.cmake cmake/plugin.map DESTINATION ${package_dir})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
  BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" OUTPUT_VARIABLE pkgconfig_to_prefix)
file(RELATIVE_PATH prefix_to_lib "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH prefix_to_include "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/ebb.pc.in ${generated}/ebb.pc @ONLY)
install(FILES ${generated}/ebb.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
