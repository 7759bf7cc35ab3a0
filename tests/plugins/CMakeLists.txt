# These see ebb/plugin.h and nothing else of the project.
ebb_add_plugin(remote remote_device.c remote_kernels.c)
ebb_add_plugin(sample sample.c)
ebb_add_plugin(faulty faulty.c)
ebb_add_plugin(other_abi other_abi.c)
add_library(no_entry MODULE no_entry.c)

set(plugins remote sample faulty other_abi no_entry)
set_target_properties(${plugins} PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(ebb_test_plugins DEPENDS ${plugins})
