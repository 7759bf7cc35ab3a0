# These see ebb/plugin.h and nothing else of the project.
ebb_add_plugin(remote remote_device.c remote_kernels.c)
ebb_add_plugin(sample sample.c)
ebb_add_plugin(faulty faulty.c)
ebb_add_plugin(ruled ruled.c)
ebb_add_plugin(other_abi other_abi.c)
add_library(no_entry MODULE no_entry.c)
ebb_add_plugin(unruly unruly.c)
add_library(unruly_exports MODULE unruly.c)
target_compile_definitions(unruly_exports PRIVATE EXPORTS_MORE)
foreach(plugin unruly unruly_exports)
  target_link_libraries(${plugin} PRIVATE ebb_headers ${CMAKE_DL_LIBS})
endforeach()

set(plugins remote sample faulty ruled other_abi no_entry unruly unruly_exports)
set_target_properties(${plugins} PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(ebb_test_plugins DEPENDS ${plugins})
