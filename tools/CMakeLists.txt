find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

file(GLOB sources CONFIGURE_DEPENDS ebb/*.c ebb/conform/*.c ebb/doctor/*.c)
add_executable(ebb_command ${sources})
target_link_libraries(ebb_command PRIVATE ebb ebb_sources PkgConfig::JANSSON PkgConfig::STB m
  Threads::Threads ${CMAKE_DL_LIBS})
string(COMPARE NOTEQUAL "${EBB_SANITIZE}" "" sanitized)
target_compile_definitions(ebb_command PRIVATE EBB_SANITIZED=${sanitized})
set_target_properties(ebb_command PROPERTIES OUTPUT_NAME ebb)

# It lies and is installed with the backends, but its name is not of their form.
ebb_add_plugin(conform_relay conform_relay.c)
set_target_properties(conform_relay PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ebb)
set_property(GLOBAL APPEND PROPERTY EBB_BACKENDS conform_relay)
add_dependencies(ebb_command conform_relay)

add_executable(ebb_bench_op bench_op.c)
target_link_libraries(ebb_bench_op PRIVATE ebb)
set_target_properties(ebb_bench_op PROPERTIES OUTPUT_NAME bench_op)

# What it measures must be the same in every kind of build.
add_executable(ebb_fma_peak fma_peak.c)
target_compile_options(ebb_fma_peak PRIVATE -O3 -ffp-contract=fast -fno-sanitize=all)
target_link_libraries(ebb_fma_peak PRIVATE Threads::Threads m)
set_target_properties(ebb_fma_peak PROPERTIES OUTPUT_NAME fma_peak)
