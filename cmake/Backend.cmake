# ebb_add_backend(NAME SOURCES...) builds the target ebb_NAME as lib/ebb/ebb_NAME.so, where the
# library finds it by NAME.
function(ebb_add_backend name)
  ebb_add_plugin(ebb_${name} ${ARGN})
  target_link_libraries(ebb_${name} PRIVATE ebb_sources)
  set_target_properties(ebb_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ebb)
  set_property(GLOBAL APPEND PROPERTY EBB_BACKENDS ebb_${name})
endfunction()
