# The package is put together in python/ebb of the build folder, so that PYTHONPATH=build/python
# imports it. Under scikit-build-core it is installed as well, with all that it runs.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.venv/bin/python)
endif()
if(SKBUILD)
  set(need REQUIRED)
endif()
find_package(Python 3.10 ${need} COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(STATUS "Leaving out the Python package: it needs Python 3.10 or later (install python3-dev)")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/ebb)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(ebb_python MODULE WITH_SOABI ${sources})
target_link_libraries(ebb_python PRIVATE ebb ebb_sources)
# Python's tables of slots hold functions as void *.
target_compile_options(ebb_python PRIVATE -Wno-pedantic)
set_target_properties(ebb_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB_RECURSE stale ${package}/*.py ${package}/*.pyi)
file(REMOVE ${stale} ${package}/bin)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ebb
  ebb/*.py ebb/*.pyi ebb/py.typed)
foreach(file ${files})
  get_filename_component(folder ${package}/${file} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ebb/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

if(SKBUILD)
  # A wheel holds no links, so the library has one name.
  set_property(TARGET ebb PROPERTY VERSION)
  set_target_properties(ebb_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  set_target_properties(ebb_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  get_property(backends GLOBAL PROPERTY EBB_BACKENDS)
  install(TARGETS ebb_python LIBRARY DESTINATION ebb)
  install(TARGETS ebb LIBRARY DESTINATION ebb/lib NAMELINK_SKIP)
  install(TARGETS ${backends} LIBRARY DESTINATION ebb/lib/ebb)
  install(TARGETS ebb_command RUNTIME DESTINATION ebb/bin)
endif()
