ebb_add_test(test_half.c ebb_plugin_common)

# The kernels are called directly, as a core would call them.
ebb_add_test(test_ref_kernels.c ${CMAKE_DL_LIBS} ebb_plugin_common)
target_compile_definitions(test_ref_kernels PRIVATE REF_PLUGIN="$<TARGET_FILE:ebb_ref>")
add_dependencies(test_ref_kernels ebb_ref)
