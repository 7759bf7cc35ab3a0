if(NOT TARGET ebb_cuda)
  add_test(NAME test_cuda COMMAND echo "The cuda backend was not built.")
  if("$ENV{CI}" STREQUAL "true")
    set_tests_properties(test_cuda PROPERTIES FAIL_REGULAR_EXPRESSION "not built")
  else()
    set_tests_properties(test_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "not built")
  endif()
  return()
endif()
enable_language(CXX)

# The double has the names of NVIDIA's three libraries, in a folder that only tests look in.
get_target_property(cuda_major ebb_cuda CUDA_MAJOR)
set(double_folder ${CMAKE_CURRENT_BINARY_DIR}/double)
file(GLOB sources CONFIGURE_DEPENDS double/*.c double/*.cpp)
add_library(cuda_double SHARED ${sources})
target_link_libraries(cuda_double PUBLIC ebb_cuda_headers PRIVATE ebb_plugin_common Threads::Threads)
target_compile_options(cuda_double PRIVATE -ffp-contract=off)
set_target_properties(cuda_double PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${double_folder}
  C_VISIBILITY_PRESET default CXX_STANDARD 17 CXX_EXTENSIONS OFF)
file(MAKE_DIRECTORY ${double_folder})
foreach(name libcudnn.so.9 libcublasLt.so.${cuda_major})
  file(CREATE_LINK libcuda.so.1 ${double_folder}/${name} SYMBOLIC)
endforeach()

ebb_add_plugin(survey survey.c)
target_link_libraries(survey PRIVATE ebb_cuda_parts)
set_target_properties(survey PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# NVIDIA's own libraries, which its wheels keep off the loader's path.
file(GENERATE OUTPUT survey.ini CONTENT "[runtime]
plugins = $<TARGET_FILE:survey>
[survey]
library_dirs = ${EBB_CUDA_INCLUDE_DIR}/../lib, ${EBB_CUDNN_INCLUDE_DIR}/../lib
")

add_library(cuda_application STATIC application.c)
target_link_libraries(cuda_application PUBLIC
  ebb_test_session ebb_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(cuda_application ebb_cuda cuda_double)

foreach(name caches failures machines tensors)
  ebb_add_test(test_cuda_${name}.c cuda_application cuda_double)
endforeach()
set_tests_properties(test_cuda_failures PROPERTIES LABELS sweep)

# One program for both drivers. On a GPU it reads the whole card's figures, so it runs alone.
add_executable(test_cuda_contract test_cuda_contract.c)
target_link_libraries(test_cuda_contract PRIVATE cuda_application)
set(vocoder ${PROJECT_BINARY_DIR}/tests/support/upsampler.onnx)
add_test(NAME test_cuda_contract COMMAND test_cuda_contract ${vocoder})
set_tests_properties(test_cuda_contract PROPERTIES COST 1 # a long test starts first
  ENVIRONMENT "LD_LIBRARY_PATH=${double_folder};${sanitizer_options}")
if(NOT EBB_SANITIZE)
  add_test(NAME test_cuda_contract_on_a_gpu COMMAND test_cuda_contract ${vocoder})
  set_tests_properties(test_cuda_contract_on_a_gpu PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endif()
