cmake_minimum_required(VERSION 3.22)
project(ebb VERSION 0.1.0 LANGUAGES C)

option(EBB_BUILD_TESTS "Build the tests" OFF)
option(EBB_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(EBB_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Settings.cmake)
include(cmake/Plugin.cmake)

# What users and plugin authors include.
add_library(ebb_headers INTERFACE)
target_include_directories(ebb_headers INTERFACE api/include)

# Project files include each other by their path from the root.
add_library(ebb_sources INTERFACE)
target_include_directories(ebb_sources INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(ebb_sources INTERFACE ebb_headers)

foreach(part core formats eager plugins api tools api/python examples)
  add_subdirectory(${part})
endforeach()

if(EBB_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
