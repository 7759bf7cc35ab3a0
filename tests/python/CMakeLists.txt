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
