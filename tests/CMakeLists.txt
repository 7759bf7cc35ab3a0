find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(EBB_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH
  "A Python that has requirements/test.txt")

# Before GCC 14 and LLVM 17, LeakSanitizer can crash at exit on the thread-local storage of a library
# that was opened at run time. This hides no leak.
if(EBB_SANITIZE)
  set(sanitizer_options ASAN_OPTIONS=intercept_tls_get_addr=0)
endif()

# ebb_add_test(FILE LIBRARIES...) builds one cmocka program and registers it with CTest.
function(ebb_add_test file)
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} ${file})
  target_link_libraries(${name} PRIVATE PkgConfig::cmocka ebb_sources ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${sanitizer_options}")
  if("$ENV{CI}" STREQUAL "true")
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION " SKIPPED ")
  endif()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
