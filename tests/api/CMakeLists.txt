file(GLOB files CONFIGURE_DEPENDS test_*.c)
foreach(file ${files})
  ebb_add_test(${file} ebb_test_session Threads::Threads)
endforeach()
target_link_libraries(test_eager PRIVATE sparsemax)
target_link_libraries(test_eager_memory PRIVATE sparsemax)
set_tests_properties(test_allocation_failure PROPERTIES LABELS sweep)
set_tests_properties(test_tiled_runs PROPERTIES LABELS threadless)
set_tests_properties(test_threads PROPERTIES COST 1) # a long test starts first

# Only `ctest --build-config slow` runs this one.
add_test(NAME test_threads_at_length CONFIGURATIONS slow COMMAND test_threads 100000)
