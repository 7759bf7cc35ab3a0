find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(EBB_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
  "A Python that has requirements/test.txt")

# ebb_add_test(FILE LIBRARIES...) builds one cmocka program and registers it with CTest.
function(ebb_add_test file)
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE PkgConfig::cmocka ebb_sources ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  if("$ENV{CI}" STREQUAL "true")
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION " SKIPPED ")
  endif()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
