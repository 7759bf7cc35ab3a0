find_path(INIPARSER_INCLUDE_DIR iniparser.h PATH_SUFFIXES iniparser REQUIRED)
find_library(INIPARSER_LIBRARY iniparser REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ebb SHARED ${sources})
add_library(ebb::ebb ALIAS ebb)
target_compile_definitions(ebb PRIVATE EBB_VERSION="${PROJECT_VERSION}")
target_include_directories(ebb SYSTEM PRIVATE ${INIPARSER_INCLUDE_DIR})
target_link_libraries(ebb PUBLIC ebb_headers PRIVATE ebb_eager ebb_formats ebb_core ${INIPARSER_LIBRARY})
# Static libraries from the distribution are not built with hidden symbols.
target_link_options(ebb PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ebb PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
