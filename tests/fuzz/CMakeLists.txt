set(command ${PROJECT_SOURCE_DIR}/tools/ebb)
set(model_sources fuzz_model.c mutator.c trial.c)
set(paddle_sources fuzz_paddle.c mutator.c trial.c)
set(tensor_sources fuzz_tensor.c
  ${command}/elements.c ${command}/failure.c ${command}/files.c ${command}/npy.c ${command}/text.c)

# Only the fuzz preset has libFuzzer. The others compile the targets, so that they do not rot.
if(NOT EBB_SANITIZE MATCHES "fuzzer")
  add_library(ebb_fuzz_objects OBJECT ${model_sources} fuzz_paddle.c fuzz_tensor.c)
  target_link_libraries(ebb_fuzz_objects PRIVATE ebb_sources)
  target_include_directories(ebb_fuzz_objects SYSTEM PRIVATE ${NANOPB_INCLUDE_DIR})
  return()
endif()

# Their branches follow hashes of addresses, which would steer no two runs alike.
set_source_files_properties(
  ${PROJECT_SOURCE_DIR}/core/memory/cache.c ${PROJECT_SOURCE_DIR}/formats/table.c
  TARGET_DIRECTORY ebb_core ebb_formats PROPERTIES COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)

foreach(name model paddle tensor)
  add_executable(fuzz_${name} ${${name}_sources})
  target_link_libraries(fuzz_${name} PRIVATE ebb ebb_sources ${NANOPB_LIBRARY} m)
  target_include_directories(fuzz_${name} SYSTEM PRIVATE ${NANOPB_INCLUDE_DIR})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
add_dependencies(fuzz_model ebb_ref ebb_test_models)
add_dependencies(fuzz_paddle ebb_ref)
