file(GLOB files CONFIGURE_DEPENDS test_*.c)
foreach(file ${files})
  ebb_add_test(${file} ebb_formats ebb_core ebb_test_files)
endforeach()
