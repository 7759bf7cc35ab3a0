# The Debian package: what Install.cmake installs, under /usr. docs/installing.md describes it.
set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Ebb developers" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
"Ebb runs ONNX and Paddle inference models in memory that can be predicted,
capped, seen and given back.

This package has the command, the library and its backends, and the files
with which programs and plugins are built.")
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/finish.cmake)
set(CPACK_EBB_DOCDIR ${CMAKE_INSTALL_DOCDIR})
set(CPACK_EBB_MANDIR ${CMAKE_INSTALL_MANDIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# Depends comes from what the files link. The cuda backend opens NVIDIA's libraries only when it is
# named, so it adds nothing.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS texlive-binaries) # it has a /usr/bin/ebb and an ebb(1) too
# Left to write this itself, CPack warns that each plugin has no soname.
set(shlibs ${PROJECT_BINARY_DIR}/install/shlibs)
file(WRITE ${shlibs} "libebb ${PROJECT_VERSION_MAJOR} ebb (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${debian}/triggers ${shlibs})
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
