file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ebb_plugin_common STATIC ${sources})
target_link_libraries(ebb_plugin_common PUBLIC ebb_sources m)
