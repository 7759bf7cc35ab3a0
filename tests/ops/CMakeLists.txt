add_library(ebb_ops_trial STATIC notation.c trial.c cases.c)
target_link_libraries(ebb_ops_trial PUBLIC ebb_core PkgConfig::cmocka)

foreach(subject schemas indexing_rules shape_rules window_rules symbol_rules tile_rules layer_rules)
  ebb_add_test(test_${subject}.c ebb_ops_trial)
endforeach()

add_executable(list_ops list_ops.c)
target_link_libraries(list_ops PRIVATE ebb ebb_formats)
