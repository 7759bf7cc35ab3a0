# Not find_package: Debian's dnnl-config.cmake fails unless OpenCL's headers are installed too.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h)
find_library(DNNL_LIBRARY dnnl)
if(NOT DNNL_INCLUDE_DIR OR NOT DNNL_LIBRARY)
  message(STATUS "Leaving out the onednn backend: oneDNN was not found (install libdnnl-dev)")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
ebb_add_backend(onednn ${sources})
# Ebb never reads the floating-point flags. Keeping them exact would leave clamps unvectorised.
target_compile_options(ebb_onednn PRIVATE -fno-trapping-math)
target_include_directories(ebb_onednn SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(ebb_onednn PRIVATE ebb_plugin_common ${DNNL_LIBRARY} ${CMAKE_DL_LIBS})
