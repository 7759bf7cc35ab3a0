# Programs that test_lifetime.py and test_service_memory.py run. They stand for a user's own, so
# they are linked to the release library and never to a sanitized one.
if(EBB_SANITIZE)
  return()
endif()

enable_language(CXX)
configure_file(user.c user.cpp COPYONLY)

function(add_client name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ebb ebb_sources)
  target_compile_options(${name} PRIVATE -O0 -g ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} CXX_STANDARD 11 CXX_EXTENSIONS OFF)
endfunction()

add_client(user_plain user.c)
add_client(user_asan_c user.c -fsanitize=address)
add_client(user_asan_cpp ${CMAKE_CURRENT_BINARY_DIR}/user.cpp -fsanitize=address)
foreach(name cycles figures service steady)
  add_client(${name} ${name}.c)
endforeach()
