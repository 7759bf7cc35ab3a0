find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

file(GLOB sources CONFIGURE_DEPENDS ebb/*.c ebb/doctor/*.c)
add_executable(ebb_command ${sources})
target_link_libraries(ebb_command PRIVATE ebb ebb_sources PkgConfig::JANSSON PkgConfig::STB m)
set_target_properties(ebb_command PROPERTIES OUTPUT_NAME ebb)
