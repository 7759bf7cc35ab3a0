file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ebb_core STATIC ${sources})
target_link_libraries(ebb_core PUBLIC ebb_sources Threads::Threads ${CMAKE_DL_LIBS} m)
