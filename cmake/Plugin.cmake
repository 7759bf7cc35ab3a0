# ebb_add_plugin(TARGET SOURCES...) builds TARGET.so, which links nothing of Ebb, and exports its
# entry point and nothing else. Any other exported symbol could bind to a vendor library and keep the
# plugin mapped. This file is installed: find_package(ebb) includes it.
function(ebb_add_plugin target)
  set(exports "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  add_library(${target} MODULE ${ARGN})
  # Not target_link_libraries, which would hold the author to the same form of that command.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ebb::headers)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  # Clang leaves a sanitizer's symbols for the program to supply.
  if(NOT EBB_SANITIZE AND NOT "${CMAKE_C_FLAGS} ${CMAKE_CXX_FLAGS}" MATCHES "-fsanitize=")
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" LINK_DEPENDS "${exports}"
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
