# Each release's program and plugin see that release's headers alone, and run on today's library.
add_library(ebb_without_headers INTERFACE)
target_link_libraries(ebb_without_headers INTERFACE $<LINK_ONLY:ebb>)

file(GLOB programs CONFIGURE_DEPENDS */program.c)
foreach(program ${programs})
  cmake_path(GET program PARENT_PATH source)
  cmake_path(GET source FILENAME release)
  set(built ${CMAKE_CURRENT_BINARY_DIR}/${release})
  set(name test_abi_${release})

  set(models)
  file(GLOB texts CONFIGURE_DEPENDS ${source}/*.onnxtxt)
  foreach(text ${texts})
    cmake_path(GET text STEM model)
    add_custom_command(OUTPUT ${built}/${model}.onnx DEPENDS ${text} VERBATIM
      COMMAND ${EBB_PYTHON} ${PROJECT_SOURCE_DIR}/tests/support/make_model.py
        ${text} ${built}/${model}.onnx)
    list(APPEND models ${built}/${model}.onnx)
  endforeach()
  file(MAKE_DIRECTORY ${built})

  add_library(${name}_plugin MODULE ${source}/plugin.c)
  set_target_properties(${name}_plugin PROPERTIES
    PREFIX "" OUTPUT_NAME plugin LIBRARY_OUTPUT_DIRECTORY ${built})
  add_executable(${name} ${program} ${models})
  target_link_libraries(${name} PRIVATE ebb_without_headers)
  foreach(target ${name} ${name}_plugin)
    target_include_directories(${target} PRIVATE ${source}/include)
  endforeach()
  add_dependencies(${name} ${name}_plugin ebb_ref)

  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${built})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${sanitizer_options}")
endforeach()
