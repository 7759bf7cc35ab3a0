if(NOT TARGET ebb_cuda)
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
