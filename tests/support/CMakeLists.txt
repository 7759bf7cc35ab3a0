file(GLOB texts CONFIGURE_DEPENDS models/*.onnxtxt)
foreach(text ${texts})
  get_filename_component(name ${text} NAME_WE)
  set(model ${CMAKE_CURRENT_BINARY_DIR}/${name}.onnx)
  add_custom_command(OUTPUT ${model} DEPENDS ${text} make_model.py VERBATIM
    COMMAND ${EBB_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/make_model.py ${text} ${model})
  list(APPEND models ${model})
endforeach()
add_custom_target(ebb_test_models DEPENDS ${models})

# Tests that link this find the built models and plugins through support/check.h.
add_library(ebb_test_files INTERFACE)
target_compile_definitions(ebb_test_files INTERFACE BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(ebb_test_files ebb_test_models ebb_test_plugins ebb_ref ebb_simd)
if(TARGET ebb_onednn)
  add_dependencies(ebb_test_files ebb_onednn)
endif()

add_library(ebb_test_session STATIC session.c)
target_link_libraries(ebb_test_session PUBLIC ebb ebb_sources ebb_test_files PkgConfig::cmocka m)
