cmake_minimum_required(VERSION 3.22)
project(ebb VERSION 1.0.0 LANGUAGES C
  DESCRIPTION "Neural-network inference with memory that can be capped and given back")

option(EBB_BUILD_TESTS "Build the tests" OFF)
option(EBB_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(EBB_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Settings.cmake)
include(cmake/Notices.cmake)
include(cmake/Plugin.cmake)
include(cmake/Backend.cmake)

# What users and plugin authors include.
add_library(ebb_headers INTERFACE)
add_library(ebb::headers ALIAS ebb_headers)
set_target_properties(ebb_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(ebb_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api/include>)

# Project files include each other by their path from the root.
add_library(ebb_sources INTERFACE)
target_include_directories(ebb_sources INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(ebb_sources INTERFACE ebb_headers)

foreach(part core formats eager plugins api tools api/python examples)
  add_subdirectory(${part})
endforeach()

if(NOT SKBUILD) # a wheel has a layout of its own, in api/python
  include(cmake/Install.cmake)
  include(cmake/Debian.cmake)
endif()

if(EBB_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
