add_subdirectory(common)
add_subdirectory(ref)
add_subdirectory(onednn)
add_subdirectory(cuda)
