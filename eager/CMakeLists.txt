file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ebb_eager STATIC ${sources})
target_link_libraries(ebb_eager PUBLIC ebb_core)
