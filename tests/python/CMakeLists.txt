file(GLOB files CONFIGURE_DEPENDS test_*.py)
set(first_tier "not slow")
set(left_out "slow")
if(EBB_SANITIZE)
  string(APPEND first_tier " and not release")
  string(APPEND left_out "|release")
endif()

set(pytest ${EBB_PYTHON} -m pytest -q -p no:cacheprovider --disable-plugin-autoload)
foreach(file ${files})
  # To pytest, a file with no test to run is a failure.
  file(STRINGS ${file} all_left_out REGEX "^pytestmark = .?pytest\\.mark\\.(${left_out})")
  if(NOT all_left_out)
    get_filename_component(name ${file} NAME)
    add_test(NAME ${name} COMMAND ${pytest} -m ${first_tier} ${file})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
  endif()
endforeach()
if(NOT EBB_SANITIZE)
  # Only `ctest --build-config slow` runs this one.
  add_test(NAME second_tier CONFIGURATIONS slow
    COMMAND ${pytest} -m slow ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(second_tier PROPERTIES TIMEOUT 7200)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES
  LABELS python ENVIRONMENT "EBB_BUILD_DIR=${PROJECT_BINARY_DIR};${sanitizer_options}")

# These import the Python package, and the interpreter was not built with the sanitizer. It leaks.
if(EBB_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE sanitizer_library OUTPUT_STRIP_TRAILING_WHITESPACE)
  list(FILTER tests INCLUDE REGEX "^test_(package|compat)_")
  set_property(TEST ${tests} APPEND PROPERTY ENVIRONMENT
    "LD_PRELOAD=${sanitizer_library} libstdc++.so.6" ${sanitizer_options}:detect_leaks=0
    PYTHONMALLOC=malloc)
endif()
