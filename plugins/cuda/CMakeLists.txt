# Not CMake's CUDA language: nvcc makes one fat binary, and no host code. A toolkit may be the system's,
# conda's, or the wheels that tools/setup.sh puts in .venv.
file(GLOB wheels ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia)
find_program(EBB_NVCC nvcc PATHS /usr/local/cuda/bin ${wheels}/cu13/bin DOC "CUDA 12's or 13's compiler")
if(EBB_NVCC)
  file(REAL_PATH ${EBB_NVCC} nvcc)
  cmake_path(SET toolkit NORMALIZE ${nvcc}/../..)
  set(places ${toolkit}/include ${toolkit}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  find_path(EBB_CUDA_INCLUDE_DIR cublasLt.h HINTS ${places})
  find_path(EBB_CUDNN_INCLUDE_DIR cudnn.h HINTS ${places} PATHS ${wheels}/cudnn/include)
endif()
if(NOT EBB_NVCC OR NOT EBB_CUDA_INCLUDE_DIR OR NOT EBB_CUDNN_INCLUDE_DIR)
  message(STATUS "Leaving out the cuda backend: it needs nvcc, and cuBLAS's and cuDNN's headers "
    "(tools/setup.sh cuda installs them)")
  return()
endif()

file(STRINGS ${EBB_CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
file(STRINGS ${EBB_CUDNN_INCLUDE_DIR}/cudnn_version.h cudnn_version
  REGEX "^#define CUDNN_M(AJ|IN)OR ")
string(REGEX MATCHALL "[0-9]+" cudnn_version "${cudnn_version}")
list(JOIN cudnn_version . cudnn_version)
if(cuda_version LESS 12000 OR cudnn_version VERSION_LESS 9.8)
  message(STATUS "Leaving out the cuda backend: it needs CUDA 12 or 13, and cuDNN 9.8 or later")
  return()
endif()

# Code for one capability runs on the later ones of its generation. Any other card gets the PTX.
set(architectures 75 80 90)
if(cuda_version LESS 13000)
  list(PREPEND architectures 61 70)
endif()
if(cuda_version GREATER_EQUAL 12080)
  list(APPEND architectures 100 120)
endif()
if(EBB_SANITIZE)
  set(architectures 90) # sanitizers see nothing of it, and the driver can compile the PTX
endif()
set(targets -gencode arch=compute_75,code=compute_75)
foreach(architecture ${architectures})
  list(APPEND targets -gencode arch=compute_${architecture},code=sm_${architecture})
endforeach()

set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*)
add_custom_command(OUTPUT ${image} DEPENDS ${kernel_files} VERBATIM COMMAND_EXPAND_LISTS
  COMMAND ${EBB_NVCC} -fatbin -std=c++17 -O3 -lineinfo -Xfatbin -compress-all
    -Wno-deprecated-gpu-targets ${targets} "$<$<BOOL:${EBB_WARNINGS_AS_ERRORS}>:--Werror;all-warnings>"
    -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/api/include
    ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.cu -o ${image})
set_source_files_properties(image.c PROPERTIES
  OBJECT_DEPENDS ${image} COMPILE_DEFINITIONS CUDA_IMAGE_FILE="${image}")

add_library(ebb_cuda_headers INTERFACE)
target_include_directories(ebb_cuda_headers SYSTEM INTERFACE
  ${EBB_CUDA_INCLUDE_DIR} ${EBB_CUDNN_INCLUDE_DIR})

# The tests use some of these parts on their own.
file(GLOB parts CONFIGURE_DEPENDS *.c ops/*.c)
list(FILTER parts EXCLUDE REGEX "/plugin\\.c$")
add_library(ebb_cuda_parts STATIC ${parts})
target_link_libraries(ebb_cuda_parts PUBLIC
  ebb_cuda_headers ebb_plugin_common Threads::Threads ${CMAKE_DL_LIBS})

ebb_add_backend(cuda plugin.c)
target_link_libraries(ebb_cuda PRIVATE ebb_cuda_parts)
math(EXPR cuda_major "${cuda_version} / 1000")
set_target_properties(ebb_cuda PROPERTIES CUDA_MAJOR ${cuda_major})
