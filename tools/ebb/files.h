/* The user's files and folders. */
#ifndef EBB_TOOLS_FILES_H
#define EBB_TOOLS_FILES_H

#include <stdio.h>

#include "tools/ebb/failure.h"

/* A whole file, never empty, and not ended by a NUL. */
typedef struct file_bytes {
    const char *bytes;
    size_t size;
    bool is_mapped;
} file_bytes;

/* Fails with EBB_ERROR_INPUT. */
EBB_MUST_CHECK ebb_status file_map(const char *path, file_bytes *out_file, ebb_error *error);
void file_unmap(file_bytes file);
/* Copies its first bytes, and lets their pages go as it does, so that they are not resident twice.
 */
void file_copy(void *destination, file_bytes file, size_t size);

bool file_starts_with(file_bytes file, const char *signature);

/* These three fail with ERROR_OUTPUT. The first changes nothing; the last reports any write that
 * has failed. */
EBB_MUST_CHECK ebb_status file_check_writable(const char *path, ebb_error *error);
EBB_MUST_CHECK ebb_status file_create(const char *path, FILE **out_file, ebb_error *error);
EBB_MUST_CHECK ebb_status file_close(FILE *file, const char *path, ebb_error *error);

/* Creates the folder and its parents, where they do not exist. */
EBB_MUST_CHECK ebb_status folder_create(const char *path, ebb_error *error);

#endif
