file(GLOB files CONFIGURE_DEPENDS test_*.c)
foreach(file ${files})
  ebb_add_test(${file} ebb_test_session Threads::Threads)
endforeach()
