/* What every public function does first. */
#ifndef EBB_API_ENTRY_H
#define EBB_API_ENTRY_H

#include <string.h>

#include "core/base/status.h"
#include "ebb/ebb.h"

/* Callers may pass no error, but the code below always has one to fill in. */
#define EBB_ENSURE_ERROR(error)                                                                    \
    ebb_error unreported;                                                                          \
    (error) = (error) ? (error) : &unreported

/* Fails if a pointer argument is NULL. */
#define EBB_REQUIRE(pointer, error)                                                                \
    EBB_TRY((pointer) ? EBB_OK                                                                     \
                      : EBB_FAIL(error, EBB_ERROR_ARGUMENT, "%s: %s is NULL", __func__, #pointer))

/* Copies the part of a struct that both sides know, and leaves the rest of the destination zero. */
static inline void ebb_copy_common(void *destination, size_t destination_size, const void *source,
                                   size_t source_size) {
    memset(destination, 0, destination_size);
    memcpy(destination, source, source_size < destination_size ? source_size : destination_size);
}

#endif
