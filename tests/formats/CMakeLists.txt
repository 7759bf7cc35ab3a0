add_library(ebb_sample_model STATIC sample_model.c)
target_link_libraries(ebb_sample_model PUBLIC ebb_formats PkgConfig::cmocka)

ebb_add_test(test_onnx_import.c ebb_sample_model)
set_tests_properties(test_onnx_import PROPERTIES LABELS threadless)
