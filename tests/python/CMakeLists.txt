file(GLOB files CONFIGURE_DEPENDS test_*.py)
set(first_tier "not slow")
if(EBB_SANITIZE)
  list(FILTER files EXCLUDE REGEX "test_(lifetime|memory_contract|scaling|service_memory)\\.py$")
  string(APPEND first_tier " and not release")
endif()

set(pytest ${EBB_PYTHON} -m pytest -q -p no:cacheprovider)
foreach(file ${files})
  get_filename_component(name ${file} NAME)
  add_test(NAME ${name} COMMAND ${pytest} -m ${first_tier} ${file})
endforeach()
if(NOT EBB_SANITIZE)
  # Only `ctest --build-config slow` runs this one.
  add_test(NAME second_tier CONFIGURATIONS slow
    COMMAND ${pytest} -m slow ${CMAKE_CURRENT_SOURCE_DIR})
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES
  LABELS python ENVIRONMENT "EBB_BUILD_DIR=${PROJECT_BINARY_DIR};${sanitizer_options}" TIMEOUT 1500)
if(NOT EBB_SANITIZE)
  set_tests_properties(second_tier PROPERTIES TIMEOUT 7200)
endif()
