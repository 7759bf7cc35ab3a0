find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

file(GLOB sources CONFIGURE_DEPENDS ebb/*.c ebb/doctor/*.c)
add_executable(ebb_command ${sources})
target_link_libraries(ebb_command PRIVATE ebb ebb_sources PkgConfig::JANSSON PkgConfig::STB m)
set_target_properties(ebb_command PROPERTIES OUTPUT_NAME ebb)

add_executable(ebb_bench_op bench_op.c)
target_link_libraries(ebb_bench_op PRIVATE ebb)
set_target_properties(ebb_bench_op PROPERTIES OUTPUT_NAME bench_op)

# What it measures must be the same in every kind of build.
add_executable(ebb_fma_peak fma_peak.c)
target_compile_options(ebb_fma_peak PRIVATE -O3 -ffp-contract=fast -fno-sanitize=all)
target_link_libraries(ebb_fma_peak PRIVATE Threads::Threads m)
set_target_properties(ebb_fma_peak PROPERTIES OUTPUT_NAME fma_peak)
