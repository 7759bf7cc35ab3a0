/* Opening the files of a model, and recognising what is given in their place. */
#ifndef EBB_FORMATS_FILE_H
#define EBB_FORMATS_FILE_H

#include "core/memory/region.h"
#include "formats/bytes.h"

/* Opens a regular file for reading, and never waits for one that is not, such as a pipe. Fails
 * with EBB_ERROR_MODEL and a message that leaves the path to the caller. */
EBB_MUST_CHECK ebb_status ebb_file_open(const char *path, int *out_file, uint64_t *out_size,
                                        ebb_error *error);

/* Whether it is absolute or has a ".." in it. Even "a/../b" counts, since "a" may be a link. */
bool ebb_path_may_leave_folder(const char *path);

/* "folder/name", in the region. NULL means EBB_ERROR_MEMORY. */
char *ebb_path_join(const char *folder, const char *name, ebb_region *region, ebb_error *error);

/* What a file that failed to import seems to be, such as "a PNG image", or NULL. */
const char *ebb_file_describe(ebb_bytes contents);

#endif
