# CPack runs this on the staged files, to make their documents and modes as Debian wants them.
set(staged "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")
set(documents "${staged}/${CPACK_EBB_DOCDIR}")

execute_process(COMMAND gzip -9 --no-name "${staged}/${CPACK_EBB_MANDIR}/man1/ebb.1"
  COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${documents}/LICENSE")
configure_file("${CMAKE_CURRENT_LIST_DIR}/copyright" "${documents}/copyright"
  COPYONLY NO_SOURCE_PERMISSIONS)

# A static library's notice goes with its code, from the package that supplied it.
list(FILTER CPACK_EBB_LINKED_FILES INCLUDE REGEX "\\.a$")
foreach(library ${CPACK_EBB_LINKED_FILES})
  execute_process(COMMAND dpkg-query --search "${library}" OUTPUT_VARIABLE owner
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  configure_file(/usr/share/doc/${owner}/copyright "${documents}/copyright.${owner}"
    COPYONLY NO_SOURCE_PERMISSIONS)
endforeach()

execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" # whatever the umask
  COMMAND_ERROR_IS_FATAL ANY)
