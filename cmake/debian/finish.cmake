# CPack runs this on the staged files, to make their documents and modes as Debian wants them.
set(staged "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")
set(documents "${staged}/${CPACK_EBB_DOCDIR}")

execute_process(COMMAND gzip -9 --no-name "${staged}/${CPACK_EBB_MANDIR}/man1/ebb.1"
  COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${documents}/LICENSE")
configure_file("${CMAKE_CURRENT_LIST_DIR}/copyright" "${documents}/copyright"
  COPYONLY NO_SOURCE_PERMISSIONS)

execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" # whatever the umask
  COMMAND_ERROR_IS_FATAL ANY)
