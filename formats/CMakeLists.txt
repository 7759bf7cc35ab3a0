# Some distributions put nanopb's headers in a folder of their own.
find_path(NANOPB_INCLUDE_DIR pb_decode.h PATH_SUFFIXES nanopb REQUIRED)
find_library(NANOPB_LIBRARY NAMES libprotobuf-nanopb.a protobuf-nanopb REQUIRED)
find_path(YAJL_INCLUDE_DIR yajl/yajl_parse.h REQUIRED)
find_library(YAJL_LIBRARY NAMES libyajl_s.a yajl REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ebb_formats STATIC ${sources})
target_include_directories(ebb_formats SYSTEM PUBLIC ${NANOPB_INCLUDE_DIR} ${YAJL_INCLUDE_DIR})
target_link_libraries(ebb_formats PUBLIC ebb_core ${NANOPB_LIBRARY} ${YAJL_LIBRARY})
# nanopb's symbols must not be exported from a library that this one goes into.
target_link_options(ebb_formats INTERFACE LINKER:--exclude-libs,libprotobuf-nanopb.a)
