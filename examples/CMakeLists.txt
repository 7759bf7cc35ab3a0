set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE ebb)

add_library(sparsemax STATIC eager/sparsemax.c)
target_link_libraries(sparsemax PUBLIC ebb)
add_executable(train eager/main.c)
target_link_libraries(train PRIVATE sparsemax)

# Each of these has a CMakeLists.txt of its own too, which builds it against an installed Ebb.
ebb_add_plugin(ebb_sparsemax plugins/sparsemax/sparsemax.c)
ebb_add_plugin(ebb_card plugins/device/device.c plugins/device/kernels.c)
set_target_properties(ebb_sparsemax ebb_card PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
if(NOT SKBUILD) # their sources, for those who have no checkout
  install(DIRECTORY plugins DESTINATION share/ebb/examples
    FILES_MATCHING PATTERN *.c PATTERN *.h PATTERN *.py PATTERN *.txt PATTERN __pycache__ EXCLUDE)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(SPEECH QUIET IMPORTED_TARGET espeak-ng jansson sndfile)
if(SPEECH_FOUND)
  add_executable(speak speak.c)
  target_link_libraries(speak PRIVATE ebb PkgConfig::SPEECH)
else()
  message(STATUS "Leaving out the speak example (install libespeak-ng-dev and libsndfile1-dev)")
endif()
