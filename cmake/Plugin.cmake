# ebb_add_plugin(TARGET SOURCES...) builds a shared object that exports its entry point and nothing
# else. Any other exported symbol could bind to a vendor library and keep the plugin mapped.
function(ebb_add_plugin target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE ebb_headers)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  if(NOT EBB_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
endfunction()

# ebb_add_backend(NAME SOURCES...) builds the target ebb_NAME as lib/ebb/ebb_NAME.so, where the
# library finds it by NAME.
function(ebb_add_backend name)
  ebb_add_plugin(ebb_${name} ${ARGN})
  target_link_libraries(ebb_${name} PRIVATE ebb_sources)
  set_target_properties(ebb_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ebb)
  set_property(GLOBAL APPEND PROPERTY EBB_BACKENDS ebb_${name})
endfunction()
